"""Every text that reaches a tokenizer has a limit, and its refusal is short."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from ratta import Classifier, Index, Project, UsageError
from ratta._inputs.classes.prompts import read_templates
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.labelled import read_labelled
from ratta._server.bodies import read_zero_shot

LIMIT = "RATTA_MAX_TEXT_CHARACTERS"
LONGEST = "x" * 10_000
LONG = LONGEST + "x"
PAST_A_CSV_READER = LONGEST * 20


def assert_refused(call, *arguments, **keywords):
    with pytest.raises(UsageError, match=LIMIT) as refusal:
        call(*arguments, **keywords)
    assert len(str(refusal.value)) < 500


@pytest.mark.parametrize("text", [LONG, PAST_A_CSV_READER], ids=len)
@pytest.mark.parametrize(
    ("reader", "name", "content"),
    [
        (read_classes, "a.txt", "@"),
        (read_classes, "a.txt", "cat\n@"),
        (read_classes, "a.csv", "name,description\ncat,@"),
        (read_classes, "a.csv", "name,prompt\ncat,@"),
        (read_classes, "a.json", '["@"]'),
        (read_classes, "a.json", '{"cat": ["@"]}'),
        (read_templates, "a.txt", "{} @"),
        (lambda path: read_labelled(path, None), "a.csv", "image,label\na.png,@"),
        (lambda path: read_labelled(path, None), "a.csv", "image,label,score,initial_label,\na.png,@"),
        (lambda path: read_labelled(path, None), "a.jsonl", '{"image": "a.png", "label": "@"}'),
    ],
)
def test_in_files(reader, name, content, text, tmp_path):
    (tmp_path / name).write_text(content.replace("@", text))
    assert_refused(reader, tmp_path / name)


def test_the_limit_itself_passes_and_can_be_raised(monkeypatch):
    assert read_classes(f"cat,{LONGEST}").names == ("cat", LONGEST)
    assert_refused(read_classes, f"cat,{LONG}")
    assert_refused(read_classes, [LONG])
    monkeypatch.setenv(LIMIT, "20000")
    assert read_classes([LONG]).names == (LONG,)


def test_in_a_request():
    def read(**parameters):
        async def body():
            return json.dumps({"inputs": "", "parameters": parameters})

        with ThreadPoolExecutor() as pool:  # A browser's test may have left a loop running in this thread.
            return pool.submit(asyncio.run, read_zero_shot(SimpleNamespace(body=body))).result()

    assert read(candidate_labels=[LONGEST]).parameters.labels == [LONGEST]
    assert_refused(read, candidate_labels=["cat", LONG])
    assert_refused(read, candidate_labels=LONG)
    assert_refused(read, hypothesis_template="{}" + LONG)


def test_stored_texts_may_be_longer_than_new_ones(siglip, photos, tmp_path, monkeypatch):
    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    index.add(photos)
    classes = {"red": [LONG], LONG: []}
    template = "a {} " + LONG
    with monkeypatch.context() as raised:
        raised.setenv(LIMIT, "20000")
        Project.create(tmp_path / "a.ratta", classes=classes, index=index, template=template)
        made = Classifier(classes, index=index, template=template, backend="torch")
        made.save(tmp_path / "a.safetensors")

    loaded = Classifier.load(tmp_path / "a.safetensors", backend="torch")
    assert loaded.predict(photos[0]).label == made.predict(photos[0]).label
    project = Project.open(tmp_path / "a.ratta", backend="torch")
    assert project.classifier().predict(photos[0]).label in classes
    project.rename_class(LONG, "blue")
    assert_refused(project.add_class, LONG)
    assert_refused(project.add_class, "green", descriptions=[LONG])
    assert_refused(index.search, LONG)
    assert_refused(Classifier, "cat,dog", model=siglip, template=template)
