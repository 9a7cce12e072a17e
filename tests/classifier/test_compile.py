import json
import re
import shutil

import pytest
import safetensors.torch
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from places import DATA
from vectors import task_of, unit_vectors

from ratta import Classifier, Index, RattaError, UsageError
from ratta._encoders.encoder import Encoder
from ratta._model import prior
from ratta._outputs.reports.evidence import without_paths
from ratta._research.ra_tta import candidates
from ratta._research.ra_tta.method import UNPROVED, RaTta
from ratta._research.search import nearest_in_blocks
from ratta.methods import Query


def answers(classifier, images):
    """A compiled file names the images of its evidence without their folders."""
    return [without_paths(each, each.image).to_dict() for each in classifier.predict_many(images)]


def close(value):
    return json.loads(json.dumps(value), parse_float=lambda text: pytest.approx(float(text), abs=1e-4))


@pytest.fixture
def compiled(ratta, class_file, index, tmp_path):
    assert ratta("compile", "--classes", class_file, "--index", index.path, "-o", tmp_path / "c").code == 0
    return tmp_path / "c"


@pytest.mark.parametrize("method", ["ratta-plus", "ratta", "text"])
def test_a_compiled_file_answers_as_the_index_does(
    compiled, method, class_file, index, photos, pile, monkeypatch
):
    images = [*photos, pile[0], Image.open(pile[1])]
    expected = answers(Classifier(class_file, index, method=method), images)
    monkeypatch.setattr(Encoder, "embed_texts", None)
    assert answers(Classifier.load(compiled, method=method), images) == close(expected)


def test_it_carries_its_evidence_and_examples(ratta, class_file, index, photos, tmp_path):
    (example,) = tiny.write_pictures(tmp_path / "examples/red", 1, start=300)
    classifier = Classifier(
        class_file, shutil.copytree(index.path, tmp_path / "index"), examples=example.parents[1]
    )
    classifier.save(tmp_path / "c", thumbnails=True)
    expected = answers(classifier, photos)
    shutil.rmtree(tmp_path / "index")
    shutil.rmtree(tmp_path / "examples")
    result = ratta(
        "classify", *photos, "--classifier", tmp_path / "c", "--format", "jsonl", "--report", tmp_path / "r"
    )
    assert list(map(json.loads, result.out.splitlines())) == close(expected)
    for image in expected[0]["evidence"][0]["images"]:
        assert f".t{image['id'][:16]} {{" in (tmp_path / "r").read_text()


def test_it_holds_no_path_and_no_picture(ratta, class_file, index, photos, tmp_path):
    (example,) = tiny.write_pictures(tmp_path / "examples/red", 1, start=300)
    Classifier(class_file, index, examples=example.parents[1]).save(tmp_path / "c")
    content = (tmp_path / "c").read_bytes()
    assert str(tmp_path.parent).lstrip("/").encode() not in content
    assert b"JFIF" not in content
    # Its model is a folder, which this machine still finds when the file has moved.
    (tmp_path / "far/away").mkdir(parents=True)
    moved = shutil.move(tmp_path / "c", tmp_path / "far/away")
    assert ratta("classify", photos[0], "--classifier", moved, "--report", tmp_path / "r.html").code == 0
    assert "compiled without --thumbnails" in (tmp_path / "r.html").read_text()


def test_a_model_folder_is_found_beside_the_file_or_asked_for(siglip, tmp_path, monkeypatch):
    model = shutil.copytree(siglip, tmp_path / "kit/model")
    Classifier("red,blue", model=model, backend="torch").save(tmp_path / "kit/c")
    kit = shutil.move(tmp_path / "kit", tmp_path / "handed on")
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "another cache"))
    loaded = Classifier.load(kit / "c", backend="torch")
    assert not any("descriptions" in note for note in loaded.notes)
    shutil.move(kit / "model", kit / "elsewhere")
    with pytest.raises(UsageError, match="needs the model folder model; say where it is with --model"):
        Classifier.load(kit / "c")


def test_format_1_opens(siglip, photos):
    for method in ("ratta-plus", "ratta", "text"):
        classifier = Classifier.load(DATA / "format-1.classifier", method=method, model=siglip)
        assert classifier.classes == ("red", "green", "blue")
        assert method == "text" or classifier.predict(photos[0]).evidence[0].images


def test_damage_and_misuse_are_refused(compiled, ratta, clip, photos):
    whole = compiled.read_bytes()
    with pytest.raises(UsageError, match="was built with"):
        Classifier.load(compiled, model=clip)
    with pytest.raises(UsageError, match="and not tpt"):
        Classifier.load(compiled, method="tpt")
    assert ratta("classify", photos[0], "--classifier", compiled, "--classes", "a,b").code == 2
    assert ratta("classify", photos[0]).code == 2
    for content, cause in (
        (whole[:-100], "damaged"),
        (b"", "damaged"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "checksum"),
        (re.sub(rb'"format_version":"\d"', b'"format_version":"9"', whole), "format version 9"),
        (safetensors.torch.save({"weights": torch.ones(1)}), "not a compiled classifier"),
    ):
        compiled.write_bytes(content)
        with pytest.raises(RattaError, match=cause):
            Classifier.load(compiled)


def test_preparation_is_cached_until_the_index_or_the_classes_change(
    siglip, pile, photos, tmp_path, monkeypatch
):
    built = []
    build = prior.fit_pool
    monkeypatch.setattr(prior, "fit_pool", lambda *arguments: built.append(1) or build(*arguments))

    def builds(classes):
        built.clear()
        Classifier(classes, tmp_path / "index")
        return len(built)

    for images in (pile[:20], pile[10:30]):  # The second index has the path and the version of the first.
        shutil.rmtree(tmp_path / "index", ignore_errors=True)
        index = Index.open(tmp_path / "index", create=True, model=siglip)
        index.add(images)
        assert [builds("red,blue"), builds("red,blue"), builds("red,green")] == [1, 0, 1]
    index.add(photos)
    assert builds("red,blue") == 1


@pytest.mark.parametrize("method", ["ratta-plus", "ratta", "sus-x", "neural-priming"])
def test_a_streamed_index_answers_as_one_in_memory(
    method, siglip, pile, photos, class_file, tmp_path, monkeypatch
):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    for part in (pile[:20], pile[20:]):
        index.add(part)
    index.remove([pile[2], pile[25]])
    images = [*photos, pile[0], pile[30]]
    expected = answers(Classifier(class_file, index, method=method), images)
    monkeypatch.setattr("ratta._index.view.MOST_IN_MEMORY", 0)
    shutil.copytree(index.path, tmp_path / "copy")
    assert answers(Classifier(class_file, tmp_path / "copy", method=method), images) == close(expected)


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 40), st.integers(0, 30))
def test_a_search_in_blocks_is_exact(seed, size, block, count):
    queries, vectors = unit_vectors(5, 8, seed=seed), unit_vectors(size, 8, seed=seed + 1)
    found = nearest_in_blocks(queries, vectors.split(block), min(count, size))
    assert found.rows.equal((queries @ vectors.T).topk(min(count, size)).indices)


@pytest.mark.parametrize("depth", [6, 100])
def test_candidates_give_the_neighbours_of_a_full_scan(depth, monkeypatch):
    monkeypatch.setattr(candidates, "depth_for", lambda *_: depth)
    texts, classes = unit_vectors(16, seed=1), {name: [f"{name}{at}" for at in range(8)] for name in "ab"}
    task = task_of(
        classes,
        lambda text: texts + unit_vectors(16, seed=sum(text.encode())),
        unit_vectors(900, 16),
        neighbours=5,
    )
    method, group = RaTta(task), torch.tensor([9, 11, 12, 15, 17])
    query = Query(texts[None], str(int(method.database.nearest(method.prototype(group)[None], 1).rows)))
    expected = method.nearest_others(query, method.prototype(group))
    found = method.retrieve(query, {1: group})[0][1]
    assert found.rows.equal(expected.rows)
    assert torch.allclose(found.scores, expected.scores, atol=1e-6)
    method.can_search = False
    assert (UNPROVED in method.answer(query).notes) == (depth == 6)
