import io
import json
import os
import shutil

import lancedb
import pytest
import tiny
from PIL import Image
from places import DATA

from ratta import Index, UsageError


@pytest.fixture
def own(tmp_path, siglip, photos):
    index = Index.open(tmp_path / "own index #1?", create=True, model=siglip)
    assert index.add(photos[0].parent).added == 5
    return index


def sources(index):
    return sorted(match.source for match in index.search("red", count=1000))


def test_adding_again_needs_no_model(own, photos, monkeypatch):
    shutil.copy(photos[0], photos[0].with_name("copy.png"))
    monkeypatch.setattr("ratta._encoders.loading.load_encoder", None)
    result = Index.open(own.path).add(photos[0].parent)
    assert (result.added, result.known, len(own)) == (0, 6, 5)


def test_a_moved_file_keeps_its_row(own, photos, tmp_path):
    before = own.search(image=photos[0], count=1)[0]
    moved = photos[0].parent.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    assert own.add(moved).moved == 5
    after = own.search(image=moved / photos[0].name, count=1)[0]
    assert (after.id, after.source) == (before.id, str(moved / photos[0].name))
    assert after.score == pytest.approx(1, abs=1e-3)
    assert len(own) == 5


def test_remove(own, photos):
    with pytest.raises(UsageError, match="nothing was removed"):
        own.remove([photos[0], "x' OR '1'='1"])
    assert own.remove([photos[0], own.search(image=photos[1])[0].id]) == 2
    photos[2].unlink()
    tiny.picture(seed=999).save(photos[3])
    assert own.verify().missing_files == 1
    assert own.remove(missing=True) == 2
    assert sources(own) == [str(photos[4])]
    assert own.remove(photos[4].parent) == 1
    assert (len(own), own.search("red"), photos[4].exists()) == (0, [], True)


def test_thumbnails_outlive_their_files(own, photos):
    ids = [match.id for match in own.search("red")]
    shutil.rmtree(photos[0].parent)
    assert [Image.open(io.BytesIO(jpeg)).size for jpeg in own.thumbnails(ids).values()] == [(48, 40)] * 5


def test_many_commits_are_compacted(own, tmp_path, monkeypatch):
    monkeypatch.setattr("ratta._index.store._FRAGMENTS_BEFORE_COMPACTING", 3)
    monkeypatch.setattr("ratta._index.adding._COMMIT_SECONDS", 0)
    more = tiny.write_pictures(tmp_path / "more", 10)
    own.add(more)
    table = lancedb.connect(shutil.copytree(own.path, tmp_path / "plain")).open_table("images")
    assert table.stats()["fragment_stats"]["num_fragments"] == 1
    assert own.add((tmp_path / "more").rename(tmp_path / "moved")).moved == 10
    assert (own.verify().problems, len(own)) == ((), 15)


def test_another_model_is_refused_by_name(own, clip, siglip, tmp_path):
    with pytest.raises(UsageError, match=f"built with {siglip}, not {clip}"):
        Index.open(own.path, model=clip)
    assert Index.open(own.path, model=shutil.copytree(siglip, tmp_path / "moved")).search("red")


def test_a_newer_format_is_refused_with_its_version(own):
    (own.path / "ratta-index.json").write_text(json.dumps({"format_version": 7}))
    with pytest.raises(UsageError, match="format version 7"):
        Index.open(own.path)


def test_a_folder_of_photos_is_not_made_an_index(photos, siglip):
    with pytest.raises(UsageError, match="not a ratta index"):
        Index.open(photos[0].parent, create=True, model=siglip)


def test_verify_finds_damage(own, ratta):
    assert ratta("index", "verify", own.path).code == 0
    data = next(own.path.glob("images.lance/data/*"))
    data.write_bytes(data.read_bytes()[:200])
    run = ratta("index", "verify", own.path)
    assert (run.code, run.out.startswith("Damaged")) == (1, True)


def test_commands(ratta, tmp_path, siglip, photos):
    path = tmp_path / "new.index"
    (photos[0].parent / "broken.jpg").write_text("no")
    run = ratta("index", "add", path, photos[0].parent, "--model", siglip)
    assert (run.code, run.out) == (1, "Added 5 images, 1 failed. The index holds 5.\n")
    assert "broken.jpg: not an image" in run.err
    facts = {"images": 5, "model": str(siglip), "format_version": 2}
    assert json.loads(ratta("index", "info", path, "--json").out) == facts
    assert ratta("index", "search", path, "--image", photos[3], "--top-k", 1).out == f" 1.000  {photos[3]}\n"
    assert len(json.loads(ratta("index", "search", path, "a red thing", "--json").out)) == 5
    assert ratta("index", "remove", path, photos[3]).out == "Removed 1 image. The index holds 4.\n"


def test_format_1_opens_whole(tmp_path):
    stored = str(DATA / "format-1.index")
    index = Index.open(shutil.copytree(stored, tmp_path / "index"))
    result = index.verify()
    assert (index.model, result.images, result.problems) == ("example/tiny", 3, ())
