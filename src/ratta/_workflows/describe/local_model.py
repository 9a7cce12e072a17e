"""A transformers language model in this process."""

import re
from functools import cached_property, partial
from typing import Any

from ratta._base.errors import RattaError, first_line
from ratta._base.work import batched, log
from ratta._workflows.describe.questions import TEMPERATURE
from ratta._workflows.describe.reasoning import ReasoningStyle, Reply, opens_a_thought

# Apache-licensed, and about the smallest that knows what species and products look like.
DEFAULT_LLM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class LocalModel:
    concurrency = 1
    prompts_at_once = 4  # A step costs a pass over the weights, however many texts it extends.

    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self._device = device

    def ask(self, prompts: list[str], count: int, tokens: int) -> list[list[Reply]]:
        tokenizer, _ = self._loaded
        answers = self._reasoning.answers(partial(self._complete, prompts, count), tokens)
        special = re.compile("|".join(map(re.escape, _special_tokens(tokenizer))))
        return list(batched([Reply(special.sub("", text).strip(), cut) for text, cut in answers], count))

    def _complete(self, prompts: list[str], count: int, tokens: int) -> list[Reply]:
        """Generate replies. The special tokens stay in, since some models mark their reasoning with them."""
        tokenizer, model = self._loaded
        inputs = self._chats(prompts, padding=True, return_tensors="pt", return_dict=True).to(model.device)
        written = model.generate(
            **inputs,
            do_sample=True,
            temperature=TEMPERATURE,
            max_new_tokens=tokens,
            num_return_sequences=count,
        )
        prompt_length = inputs["input_ids"].shape[1]
        stops = model.generation_config.eos_token_id
        ends = {tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        rows = written[:, prompt_length:].tolist()
        return [Reply(tokenizer.decode(row), cut=ends.isdisjoint(row)) for row in rows]

    def _chats(self, prompts: list[str], **options: Any) -> Any:
        tokenizer, _ = self._loaded
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        return tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, enable_thinking=False, **options
        )

    @cached_property
    def _reasoning(self) -> ReasoningStyle:
        """How the model reasons. Some templates open a thought, though they are asked not to."""
        return ReasoningStyle(starts_in_thought=opens_a_thought(self._chats(["?"], tokenize=False)[0]))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        import transformers

        from ratta._encoders.devices.choosing import choose_device

        device = choose_device(self._device)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        narrow = device.type != "cpu" or torch.cpu.get_capabilities().get("avx512_bf16")

        def load(**options: bool) -> tuple[Any, Any]:
            options["trust_remote_code"] = False
            dtype = "auto" if narrow else torch.float32
            model = transformers.AutoModelForCausalLM.from_pretrained(self.name, dtype=dtype, **options)
            return transformers.AutoTokenizer.from_pretrained(self.name, **options), model.to(device)

        try:
            try:
                tokenizer, model = load(local_files_only=True)
            except (OSError, ValueError):
                log.info("Downloading %s. This happens once.", self.name)
                tokenizer, model = load()
        except Exception as error:  # The hub's client passes on the errors of its HTTP library.
            raise RattaError(
                f"cannot load the language model {self.name} ({first_line(error)}); "
                "name another with --llm, or its server with --base-url"
            ) from None
        if not tokenizer.chat_template:
            raise RattaError(f"{self.name} is not a chat model; name an instruction-tuned one")
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, model


def _special_tokens(tokenizer: Any) -> set[str]:
    added = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    return {*added, *tokenizer.all_special_tokens}
