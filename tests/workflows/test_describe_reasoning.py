"""Reasoning models, behind servers that answer as the real ones do, and in process."""

import itertools
import json
import re

import pytest
import torch

from ratta._workflows.describe.local_model import LocalModel
from ratta._workflows.describe.reasoning import Reply, without_thoughts

THOUGHT = "The user wants a cat described. Fur comes to mind."
RAN_OUT = "Could not finish the message because max_tokens or model output limit was reached."
TOKENS_NEEDED = 500


@pytest.fixture
def describe(ratta, site, tmp_path):
    """`respond` takes the request and a fresh answer, and gives a status or finish reason, and text."""
    numbers = itertools.count()

    def run(respond, count=8):
        bodies = []

        def complete(handler):
            bodies.append(json.loads(handler.rfile.read(int(handler.headers["Content-Length"]))))
            end, content = respond(bodies[-1], f"It has {next(numbers)} spots.")
            if isinstance(end, int):
                return handler.reply(end, json.dumps({"error": {"message": content}}).encode())
            choice = {"message": {"content": content}, "finish_reason": end}
            return handler.reply(200, json.dumps({"choices": [choice]}).encode())

        site.pages["/chat/completions"] = complete
        path = tmp_path / "out.json"
        options = ("--base-url", site.url, "--llm", "any", "--count", count, "--concurrency", 1)
        result = ratta("describe", "cat", "-o", path, *options)
        result.texts = json.loads(path.read_text())["cat"] if path.exists() else []
        result.bodies = bodies
        return result

    return run


def opens_in_the_prompt(body, answer):
    if body["max_tokens"] < TOKENS_NEEDED:
        return "length", THOUGHT
    return "stop", f"{THOUGHT}\n</think>\n\n{answer}"


def sometimes_overruns(body, answer):
    return ("length", THOUGHT) if "3" in answer else opens_in_the_prompt(body, answer)


def gives_a_list(body, answer):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}
    if body["max_tokens"] < TOKENS_NEEDED:
        return "length", [thinking]
    return "stop", [thinking, {"type": "text", "text": answer[:4]}, {"type": "text", "text": answer[4:]}]


def refuses_when_out_of_tokens(body, answer):
    return (400, RAN_OUT) if body["max_tokens"] < TOKENS_NEEDED or "3" in answer else ("stop", answer)


def has_a_small_context(body, answer):
    if body["max_tokens"] > 2000:
        return 400, "This model's maximum context length is 2048 tokens."
    return opens_in_the_prompt(body, answer)


def gives_one_choice(body, answer):
    return (500, "Only one completion choice is allowed") if "n" in body else ("stop", answer)


@pytest.mark.parametrize(
    "server",
    [
        opens_in_the_prompt,
        sometimes_overruns,
        gives_a_list,
        refuses_when_out_of_tokens,
        has_a_small_context,
        gives_one_choice,
    ],
)
def test_only_answers_are_saved(describe, server):
    result = describe(server)
    assert (result.code, len(result.texts)) == (0, 8)
    assert all(re.fullmatch(r"It has \d+ spots\.", text) for text in result.texts)
    assert len(result.bodies) <= 12


def test_a_wordy_model_gets_room_once_and_keeps_its_cut_replies(describe):
    result = describe(lambda body, answer: ("length" if body["max_tokens"] == 55 else "stop", answer))
    assert len(result.texts) == 8
    assert [body["max_tokens"] for body in result.bodies] == [55, 4096, *[55] * 7]


def test_a_model_that_never_finishes_stops_the_run(describe):
    result = describe(lambda body, answer: ("length", THOUGHT), count=20)
    assert (result.code, result.texts, "ran out of tokens" in result.err) == (1, [], True)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<think>", "</think>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_the_marks_of_a_thought(opening, closing):
    texts = [f"{opening}Hm.{closing}Fur.", f"Hm.{closing}Fur.", f"{opening}Hm."]
    assert list(map(without_thoughts, texts)) == ["Fur.", "Fur.", ""]


@pytest.mark.parametrize("in_prompt", [True, False])
def test_in_process_with_tags_that_are_special_tokens(in_prompt):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GenerationConfig, PreTrainedTokenizerFast

    words = ["<end>", "<think>", "</think>", "Hm.", "It", "is", "furry."]
    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="Hm."))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    core.add_special_tokens(words[:3])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", pad_token="<end>")
    tokenizer.chat_template = "{{ messages[0].content }} " + "<think>\n" * in_prompt
    script = tokenizer.encode("<think> " * (not in_prompt) + "Hm. " * 80 + "</think> It is furry. <end>")

    class Scripted:
        device = "cpu"
        generation_config = GenerationConfig(eos_token_id=0)

        def generate(self, input_ids, max_new_tokens, **options):
            return torch.cat([input_ids, torch.tensor([script[:max_new_tokens]])], dim=1)

    class Thinker(LocalModel):
        _loaded = (tokenizer, Scripted())

    assert Thinker("any", "cpu").ask(["A cat?"], 1, 55) == [[Reply("It is furry.", cut=False)]]
