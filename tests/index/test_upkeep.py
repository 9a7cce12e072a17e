import errno
import io
import os
import random
import shutil
import threading

import numpy as np
import pytest

from ratta import Index, RattaError, UsageError
from ratta._base.parts import Part, part_id, part_name
from ratta._encoders.runtime import Runtime
from ratta._index import store as store_module
from ratta._index.adding import commit_rows
from ratta._index.local_place import LocalPlace
from ratta._index.rows import Row
from ratta._inputs.images.identities import sample_id

THUMBNAIL_BYTES = 20_000


@pytest.fixture
def empty(tmp_path, index):
    (tmp_path / "index").mkdir()
    shutil.copy(index.path / "ratta-index.json", tmp_path / "index")
    return Index(tmp_path / "index", Runtime())


@pytest.fixture
def own(empty, photos):
    """It holds `photos`, with no model loaded."""
    empty.add_rows(row(empty, 0)._replace(source=bytes(p), id=sample_id(str(p))) for p in photos)
    return empty


def row(opened, number, folder="old"):
    vector = np.eye(opened.identity.dimension, dtype=np.float16)[0].tobytes()
    thumbnail = random.Random(number).randbytes(THUMBNAIL_BYTES)
    return Row(f"/gone/{folder}/{number}.jpg".encode(), f"{number:032x}" * 2, None, vector, thumbnail)


def fill(opened, start, stop, step, folder="old"):
    for first in range(start, stop, step):
        commit_rows(opened.store, [row(opened, number, folder) for number in range(first, first + step)])


def files_of(opened):
    return [path for path in opened.path.rglob("*") if path.is_file()]


def ratio(opened):
    return sum(path.stat().st_size for path in files_of(opened)) / (opened.store.count() * THUMBNAIL_BYTES)


def is_on_disk(opened, number):
    piece = row(opened, number).thumbnail[100:164]
    return any(piece in path.read_bytes() for path in files_of(opened))


def thumbnails_in(opened, table):
    rows = opened.store.take(table, list(range(table.count_rows())), ["thumbnail"])
    return rows["thumbnail"].to_pylist()


@pytest.fixture(autouse=True)
def small_scale(monkeypatch):
    monkeypatch.setattr(store_module, "_FRAGMENTS_BEFORE_COMPACTING", 4)
    monkeypatch.setattr(store_module, "_ROWS_PER_FRAGMENT", 20)
    monkeypatch.setattr(store_module, "_ROWS_BEFORE_INDEXING", 30)


def test_small_commits_and_a_move_waste_little(empty):
    for folder in ("old", "new"):
        for start in range(0, 60, 5):
            fill(empty, start, start + 5, 5, folder)
            assert ratio(empty) < 1.5
            assert len(list(empty.path.glob("images.lance/_versions/*.manifest"))) <= 2
    table = empty.store.latest()
    scanned = [each for block in empty.store.scan(["thumbnail"], table) for each in block[0].to_pylist()]
    assert scanned == thumbnails_in(empty, table)
    assert sorted(scanned) == sorted(row(empty, number).thumbnail for number in range(60))


def test_a_reader_keeps_its_version_until_it_lets_go(empty, ratta):
    fill(empty, 0, 10, 5)
    table = empty.store.latest()
    version = empty.store.version(table)
    fill(empty, 0, 15, 5, "new")
    assert "still reads an older version" in ratta("index", "compact", empty.path).out
    assert thumbnails_in(empty, table) == [row(empty, number).thumbnail for number in range(10)]
    assert empty.store.version(table) == version != empty.version()
    assert ratio(empty) > 1.5
    del table
    empty.add_rows([])
    assert ratio(empty) < 1.1


def test_readers_that_come_and_go_never_miss(empty):
    fill(empty, 0, 5, 5)
    writer = threading.Thread(target=lambda: [fill(empty, 0, 5, 5, str(turn)) for turn in range(6)])
    writer.start()
    counts = set()
    while writer.is_alive():
        counts.add(len(thumbnails_in(empty, empty.store.latest())))
    assert counts == {5}


def test_compact_frees_what_was_left_even_in_a_copy(empty, tmp_path):
    fill(empty, 0, 20, 20)
    table = empty.store.latest()
    fill(empty, 0, 20, 20, "new")
    copied = Index(shutil.copytree(empty.path, tmp_path / "copy", copy_function=shutil.copy), Runtime())
    del table
    result = copied.compact()
    assert (result.bytes_before > 1.9 * result.bytes_after, result.in_use) == (True, False)
    assert ratio(copied) < 1.1


def test_compacting_an_index_without_images(empty, ratta):
    assert ratta("index", "compact", empty.path).out == "The index took 0.0 MB, and takes 0.0 MB.\n"


def test_remove_erases_thumbnails_once_no_reader_needs_them(empty, caplog):
    fill(empty, 0, 80, 40)
    left_by_a_kill = empty.path / "images.lance/data/.tmpAb12Cd"
    left_by_a_kill.write_bytes(row(empty, 7).thumbnail)
    table = empty.store.latest()
    assert is_on_disk(empty, 7)
    assert empty.remove(row(empty, 7).id) == 1
    assert (len(thumbnails_in(empty, table)), "still reads the removed images" in caplog.text) == (80, True)
    del table
    empty.add_rows([])
    assert (is_on_disk(empty, 7), is_on_disk(empty, 8), empty.store.count()) == (False, True, 79)
    assert empty.remove("/gone") == 79
    assert not any(is_on_disk(empty, number) for number in (0, 8, 79))


def test_a_copy_is_named_and_can_be_removed_by_its_path(own, photos, tmp_path, ratta):
    copies = shutil.copytree(photos[0].parent, tmp_path / "copies" / "deep")
    run = ratta("index", "add", own.path, copies)
    assert run.out == "Added 0 images, 5 already there. The index holds 5.\n"
    first = min(photos)
    assert f"{copies / first.name} is already there, as {first}.\n" in run.err
    assert (run.err.count("is already there"), "2 more copies are there" in run.err) == (3, True)
    assert "there" not in ratta("index", "add", own.path, photos[0].parent).err

    assert own.remove(copies / photos[0].name) == 1
    with pytest.raises(UsageError, match="nothing in the index matches"):
        own.remove(copies / photos[0].name)
    (copies / photos[1].name).unlink()
    assert own.remove(copies.parent) == 3
    assert list(own.thumbnails(map(sample_id, map(str, photos)))) == [sample_id(str(photos[1]))]


def test_the_parts_of_a_file_go_with_it(own, tmp_path):
    clip = tmp_path / "clip.mp4"
    clip.write_bytes(b"a clip")
    frames = [
        row(own, 0)._replace(
            source=part_name(str(clip), part).encode(), id=part_id(sample_id(str(clip)), part)
        )
        for part in (Part(time=0), Part(time=1), Part(time=2))
    ]
    (tmp_path / "copies").mkdir()
    shutil.copy(clip, tmp_path / "copies")
    own.add_rows(frames)
    assert own.remove(f"{clip}#t=1") == 1
    assert own.remove(tmp_path / "copies") == 2
    own.add_rows(frames)
    clip.unlink()
    assert (own.remove(clip), own.store.count()) == (3, 5)


@pytest.mark.parametrize(
    ("typed", "flags", "left"),
    [("n\n", [], 5), ("", [], 5), ("y\n", [], 0), ("", ["--yes"], 0), (None, [], 0)],
)
def test_emptying_an_index_asks_at_a_terminal(own, photos, ratta, monkeypatch, typed, flags, left):
    for photo in photos:
        photo.rename(photo.with_suffix(".moved"))
    advice = ratta("index", "verify", own.path).out
    assert advice.index("index add") < advice.index("remove --missing")
    if typed is not None:
        monkeypatch.setattr("ratta._cli.index_upkeep._is_at_a_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed or ""))
    run = ratta("index", "remove", own.path, "--missing", *flags)
    assert (own.store.count(), run.code) == (left, 1 if left else 0)
    assert ("Remove 5 of the index's 5 images?" in run.err) == (typed is not None and not flags)


def test_a_small_removal_does_not_ask(own, photos, ratta, monkeypatch):
    monkeypatch.setattr("ratta._cli.index_upkeep._is_at_a_terminal", lambda: True)
    assert ratta("index", "remove", own.path, *photos[:2]).out == "Removed 2 images. The index holds 3.\n"


def test_a_drive_without_hard_links_is_read_but_refused_for_writing(own, pile, tmp_path, ratta, monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", link)
    monkeypatch.setattr("ratta._encoders.loading.load_encoder", None)
    for command in (["add", own.path, pile[0]], ["remove", own.path, "--missing"], ["compact", own.path]):
        run = ratta("index", *command)
        assert (run.code, "no hard links" in run.err, "another drive" in run.err) == (1, True, True)
    assert "images: 5" in ratta("index", "info", own.path).out
    before = set(tmp_path.iterdir())
    with pytest.raises(RattaError, match="no hard links"):
        LocalPlace(tmp_path / "new" / "index").check_writable()
    assert set(tmp_path.iterdir()) == before
