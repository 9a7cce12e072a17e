import itertools
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from places import DATA

from ratta._inputs.classes.reader import read_classes
from ratta._workflows.describe import cleaning, server_model
from ratta._workflows.describe.reasoning import Reply

KEY = "sk-not-a-real-key"
JSON = {"Content_Type": "application/json"}


@pytest.fixture
def llm(site, monkeypatch):
    """A server that ignores `n`. Its `trouble` may give a status and a body, or the text of a reply."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    numbers, site.bodies, site.trouble = itertools.count(), [], lambda number, body: None

    def complete(handler):
        number, body = next(numbers), json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        if isinstance(text := site.trouble(number, body), tuple):
            error = json.dumps({"error": {"message": text[1]}}).encode()
            return handler.reply(text[0], error, Retry_After="0.01", **JSON)
        site.bodies.append(body)
        message = {"content": text or f"It has {number} spots."}
        is_cut = text and body.get("max_tokens", body.get("max_completion_tokens")) < 1000
        choice = {"message": message, "finish_reason": "length" if is_cut else "stop"}
        return handler.reply(200, json.dumps({"choices": [choice]}).encode(), **JSON)

    site.pages["/v1/chat/completions"] = complete
    site.pages["/v1/models"] = lambda handler: handler.reply(200, b'{"data": [{"id": "only"}]}', **JSON)
    return site


@pytest.fixture
def describe(ratta, llm, tmp_path):
    def run(classes="cat,dog", *options):
        path = tmp_path / "out.json"
        result = ratta("describe", classes, "-o", path, "--base-url", f"{llm.url}/v1", "--count", 6, *options)
        result.file = json.loads(path.read_text()) if path.exists() else None
        assert KEY not in result.out + result.err + "".join(each.read_text() for each in tmp_path.iterdir())
        return result

    return run


def test_enough_distinct_descriptions_despite_a_poor_server(describe, llm, tmp_path):
    troubles = [(429, "slow down"), (500, "oops"), "I'm sorry, I can't.", "It is furry.", "it is FURRY!"]
    llm.trouble = lambda number, body: troubles[number] if number < len(troubles) else None
    result = describe("cat,sea_lion", "--domain", "zoo photos")
    assert (result.code, result.file["_meta"]["written_by"]) == (0, ["only"])
    classes = read_classes(tmp_path / "out.json")
    assert classes.names == ("cat", "sea_lion")
    assert [len(cleaning.distinct(list(texts))) for texts in classes.descriptions] == [6, 6]
    assert "sorry" not in str(classes)
    prompts = {body["messages"][0]["content"] for body in llm.bodies}
    assert (len(prompts), all("zoo photos" in each and "_" not in each for each in prompts)) == (8, True)
    assert llm.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
    assert [each.name for each in tmp_path.iterdir()] == ["out.json"]


def test_a_rerun_keeps_edits_and_asks_only_for_the_rest(describe, llm, tmp_path):
    edited = describe().file | {"cat": ["Mine, with é."], "dog": [], "owl": ["Also mine."]}
    (tmp_path / "out.json").write_text(json.dumps(edited))
    file = describe("cat,dog,fox").file
    assert (file["cat"], file["owl"], len(file["dog"]), len(file["fox"])) == (
        edited["cat"],
        edited["owl"],
        6,
        6,
    )
    assert (describe("cat,dog,fox").file, len(llm.bodies)) == (file, 24)
    more = describe("cat", "--count", 8).file["cat"]
    assert (more[0], len(more)) == ("Mine, with é.", 8)


def test_format_1_opens_whole(describe, llm, tmp_path):
    stored = (DATA / "format-1.descriptions.json").read_text()
    (tmp_path / "out.json").write_text(stored)
    assert read_classes(tmp_path / "out.json").names == ("cat", "sea_lion")
    assert (describe("cat,sea_lion", "--count", 2).file, llm.bodies) == (json.loads(stored), [])


def test_whatever_the_user_wrote_stays_as_it_was(describe, tmp_path):
    meta = {"written_by": "me", "source": {"book": "Birds", "page": 3}}
    mine = {" Cat": ["Two  spaces,\nand a line.", "", "Half \ud83d"], "dog": "One text.", "owl": None}
    (tmp_path / "out.json").write_text(" " + json.dumps({**mine, "fox": [" "], "_meta": meta}))
    file = describe("cat,dog,fox").file
    assert {name: file[name] for name in mine} == mine
    assert (file["fox"][0], len(file["fox"])) == (" ", 7)
    assert (file["_meta"]["written_by"], file["_meta"]["source"]) == (["me", "only"], meta["source"])


def test_a_class_file_is_completed_in_place_whatever_its_name(ratta, llm, tmp_path):
    options = ("--base-url", f"{llm.url}/v1", "--count", 2)
    path = tmp_path / "classes.json"
    path.write_text('{"crane": ["A bird."], "crane": []}')
    assert ratta("describe", path, "-o", path, *options).code == 0
    assert read_classes(path).descriptions == (("A bird.",),)
    (tmp_path / "tree.csv").write_text("name,parent\ncat,pet\npet,animal\nfox,animal\n")
    assert ratta("describe", tmp_path / "tree.csv", "-o", tmp_path / "tree.json", *options).code == 0
    assert read_classes(tmp_path / "tree.json").lineages == (("animal", "pet"), ("animal",))
    path = tmp_path / "classes.txt"
    path.write_text('{ "cat": ["Mine."] }')
    assert ratta("describe", "cat,dog", "-o", path, *options).code == 0
    assert json.loads(path.read_text())["cat"] == ["Mine."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", b"cat\ndog\n"),
        ("classes.csv", b"name,description\ncat,Mine.\n"),
        ("classes.json", b'["cat", "dog"]'),
        ("templates.txt", b"{} in a photo\n"),
        ("labels.json", b'{"a.jpg": "cat", "b.jpg": "dog"}'),
        ("answers.jsonl", b'{"image": "a.jpg"}\n{"image": "b.jpg"}\n'),
        ("config.json", b'{"cat": {"size": 3}}'),
        ("twice.json", b'{"cat": [], "_meta": {"note": "a"}, "_meta": {"note": "b"}}'),
        ("photo.jpg", b"\xff\xd8\xff\xe0\x00"),
    ],
)
def test_another_kind_of_file_is_not_written_over(ratta, llm, tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content)
    classes = path if name.startswith("classes") else "cat"
    result = ratta("describe", classes, "-o", path, "--base-url", f"{llm.url}/v1")
    assert (result.code, name in result.err) == (2, True)
    assert (path.read_bytes(), llm.bodies) == (content, [])


@pytest.mark.parametrize("entry", [[], {"shape": "not yet known"}])
def test_a_newer_format_is_refused_with_its_version(describe, llm, tmp_path, entry):
    stored = json.dumps({"cat": entry, "_meta": {"format_version": 7}})
    (tmp_path / "out.json").write_text(stored)
    result = describe()
    assert (result.code, "format version 7" in result.err) == (2, True)
    assert ((tmp_path / "out.json").read_text(), llm.bodies) == (stored, [])


def test_an_edit_during_the_run_is_kept(describe, llm, tmp_path):
    def edit(number, body):
        if number == 3:
            (tmp_path / "out.json").write_text('{"owl": ["Mine."]}')

    llm.trouble = edit
    assert describe().file["owl"] == ["Mine."]


def test_a_stopped_run_pays_for_no_reply_twice(describe, llm):
    llm.trouble = lambda number, body: (401, f"bad key {KEY}") if number >= 8 else None
    stopped = describe("cat,dog,fox", "--concurrency", 2)
    assert (stopped.code, "refused the key" in stopped.err) == (1, True)
    llm.trouble = lambda number, body: None
    assert (describe("cat,dog,fox").code, len(llm.bodies)) == (0, 18)


def test_a_reasoning_model_gets_its_own_options(describe, llm):
    def trouble(number, body):
        if "max_tokens" in body:
            return 400, "use max_completion_tokens"
        if "temperature" in body or "n" in body:
            return 400, f"unsupported: {'temperature' if 'temperature' in body else 'n'}"
        return "<think>Let me see" if body["max_completion_tokens"] < 1000 else None

    llm.trouble = trouble
    assert len(describe("cat", "--count", 9).file["cat"]) == 9


def test_a_server_that_does_not_sample_is_asked_in_other_ways(describe, llm):
    llm.trouble = lambda number, body: f"It has {zlib.crc32(str(body['messages']).encode())} spots."
    assert len(describe("cat", "--count", 20).file["cat"]) == 20


def test_a_model_that_gives_nothing_ends_the_run(describe, llm):
    llm.trouble = lambda number, body: "As an AI, I have no eyes."
    result = describe("cat")
    assert (result.code, "0 usable descriptions" in result.err, result.file["cat"]) == (1, True, [])


def test_attributes_and_own_questions(describe, llm):
    def reply(number, body):
        tail = "a long ta" if body["max_tokens"] < 1000 else "a long tail"
        return f"Features:\n1. **Soft** fur\n- {number} legs\n- {tail}"

    llm.trouble = reply
    file = describe("cat", "--style", "attributes", "--question", "Parts of {}?", "--count", 5).file
    assert file["cat"] == ["soft fur", "1 legs", "a long tail", "2 legs", "3 legs"]
    assert llm.bodies[0]["messages"][0]["content"] == "Parts of cat?"


def test_wrong_calls(describe, llm, ratta, tmp_path, monkeypatch):
    monkeypatch.setattr(server_model, "_ATTEMPTS", 1)
    assert "needs {}" in describe("cat", "--question", "Why?").err
    llm.trouble = lambda number, body: (404, f"no model for {KEY}")
    assert "HTTP 404 (no model for ***)" in describe().err
    (tmp_path / "notes.txt").write_text("my notes")
    assert ratta("describe", "cat", "-o", tmp_path / "notes.txt", "--base-url", f"{llm.url}/v1").code == 2
    assert (tmp_path / "notes.txt").read_text() == "my notes"


@pytest.mark.parametrize(
    ("text", "cut", "expected"),
    [
        ("<think>Hm.</think>\nA pug is small. It has a fla", True, ["A pug is small."]),
        ('Sure! Here is one: "A **pug** has a flat face."', False, ["A pug has a flat face."]),
        (
            "## Pug\n- A flat face\n- Big eyes\n\nLet me know if that helps!",
            False,
            ["A flat face. Big eyes."],
        ),
        ("A St. Bernard is about 0.7 m tall. It", True, ["A St. Bernard is about 0.7 m tall."]),
        ("A pug is a small dog that", True, []),
        ("I cannot see images. Please upload one.", False, []),
    ],
)
def test_cleaning(text, cut, expected):
    assert cleaning.sentences(Reply(text, cut)) == expected


@given(st.text("ab .,:!?*#-1\n<>", max_size=60), st.booleans())
def test_cleaned_texts_are_plain_lines(text, cut):
    for each in (*cleaning.sentences(Reply(text, cut)), *cleaning.attributes(Reply(text, cut))):
        assert each == each.strip() != ""
        assert not {"*", "\n"} & set(each)


@pytest.mark.slow
def test_a_real_model_in_process(ratta, tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert ratta("describe", "dog", "-o", tmp_path / "out.json", "--llm", name, "--count", 4).code == 0
    file = json.loads((tmp_path / "out.json").read_text())
    assert (file["_meta"]["written_by"], bool(file["dog"])) == ([name], True)
