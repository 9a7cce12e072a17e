"""An index follows its folder, and a project's labels follow their pictures."""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing, contextmanager

import numpy as np
import pytest
import tiny
from image_files import tiff
from PIL import Image
from retagging import retag, to_format_1

from ratta import Index, Project
from ratta._index.identifying import version_of_tables
from ratta._index.local_place import LocalPlace
from ratta._index.view import open_view
from ratta._inputs.files.splitting import Splitting
from ratta._project.following import edited_since, follow


def rows(index):
    return {sample.source: sample.id for sample in open_view(Index.open(index.path).store).all_samples()}


def counts(result):
    return {name: count for name, count in vars(result).items() if count}


def edit(path):
    tiny.picture("green", 77, (80, 64)).save(path)


def labels(path):
    project = Project.open(path)
    follow(project.index, project.ledger)
    return {os.path.basename(each.image): each.label for each in project.answers() if each.by == "person"}


def test_retagged_photos_keep_their_rows_with_no_encoding(make, folder, encoded):
    index = make(folder)
    before = rows(index)
    version = index.version()
    for path in folder.glob("*/*"):
        retag(path)
    assert (counts(index.add(folder)), index.version(), sum(encoded)) == ({"known": 4}, version, 4)
    retag(folder / "n/0.jpg", orientation=6)
    assert index.remove(missing=True) == 0
    assert (counts(index.add(folder)), rows(index), sum(encoded)) == ({"known": 4}, before, 4)
    (jpeg,) = index.thumbnails([index.identify(folder / "n/0.jpg")]).values()
    (folder / "thumbnail").write_bytes(jpeg)
    assert Image.open(folder / "thumbnail").size == (64, 80)


def test_an_unchanged_folder_is_not_read(make, folder, monkeypatch):
    index = make(folder)
    stored = {path: path.stat().st_mtime_ns for path in index.files()}
    monkeypatch.setattr("ratta._index.rows.Picture", None)
    assert counts(index.add(folder)) == {"known": 4}
    assert {path: path.stat().st_mtime_ns for path in index.files()} == stored


def test_an_edit_replaces_the_row_even_with_its_date_kept(make, folder, caplog):
    index = make(folder)
    path = folder / "n/0.jpg"
    old, content, facts = index.identify(path), path.read_bytes(), path.stat()
    edit(path)
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert counts(index.add(folder)) == {"added": 1, "known": 3, "edited": 1}
    assert f"{path} was edited" in caplog.text
    assert (len(index), edited_since(index, [old])) == (4, {old: rows(index)[str(path)]})
    path.write_bytes(content)
    index.add(folder)
    assert (len(index), rows(index)[str(path)]) == (4, old)


def test_swapped_names_lose_nothing(make, folder, encoded):
    index = make(folder)
    one, other = folder / "n/0.jpg", folder / "s/3.jpg"
    before = rows(index)
    one.rename(folder / "x")
    other.rename(one)
    (folder / "x").rename(other)
    assert (counts(index.add(folder)), sum(encoded), index.copies()) == ({"known": 2, "moved": 2}, 4, {})
    assert rows(index) == before | {str(one): before[str(other)], str(other): before[str(one)]}


def test_deleting_one_copy_keeps_the_image(make, folder):
    shutil.copytree(folder / "n", folder / "backup")
    retag(folder / "backup/0.jpg")
    index = make(folder)
    assert sorted(index.copies().values()) == [
        [str(folder / top / f"{at}.jpg") for top in ("backup", "n")] for at in (0, 1)
    ]
    (folder / "backup/0.jpg").unlink()
    assert (index.verify().missing_files, index.remove(missing=True)) == (0, 0)
    shutil.rmtree(folder / "backup")
    (folder / "s/3.jpg").unlink()
    assert counts(index.add(folder, keep_deleted=True)) == {"known": 3}
    assert counts(index.add(folder)) == {"known": 3, "deleted": 1}
    assert (sorted(rows(index)), index.copies()) == (sorted(map(str, folder.glob("*/*"))), {})


def test_a_folder_under_another_name_is_no_copy(make, folder, tmp_path):
    index = make(folder)
    (tmp_path / "link").symlink_to(folder)
    index.add(tmp_path / "link")
    assert (len(index), index.copies()) == (4, {})


@pytest.mark.parametrize("drive", ["missing", "empty", "link", "link to empty"])
def test_an_unplugged_drive_is_no_deletion(make, folder, tmp_path, drive, caplog):
    away = folder
    if "link" in drive:
        away = (folder / "s").rename(tmp_path / "drive")
        (folder / "s").symlink_to(away)
    index = make(folder)
    away.rename(tmp_path / "unplugged")
    if "empty" in drive:
        away.mkdir()
    if folder.exists():
        index.add(folder)
    assert (index.remove(missing=True), len(index)) == (0, 4)
    assert "like a drive that is unplugged" in caplog.text
    assert index.remove(folder / "s") == 2


def test_a_second_card_in_the_same_slot_deletes_nothing(make, folder, monkeypatch):
    index = make(folder)
    shutil.rmtree(folder)
    tiny.write_pictures(folder, 2)
    monkeypatch.setattr("ratta._index.syncing._is_beside", lambda *_: False)
    index.add(folder)
    index.add(folder)
    assert len(index) == 6


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("take", [shutil.copytree, shutil.move])
def test_a_folder_with_its_index_inside_refers_to_its_own_files(
    make, folder, tmp_path, take, is_old, encoded
):
    make(folder, path=folder / ".labels.index")
    if is_old:
        to_format_1(folder / ".labels.index")
    take(folder, tmp_path / "copy")
    index = Index.open(tmp_path / "copy/.labels.index")
    own = sorted(map(str, tmp_path.glob("copy/*/*.jpg")))
    assert sorted(rows(index)) == own == sorted(match.source for match in index.search("red"))
    assert (counts(index.add(tmp_path / "copy")), sum(encoded)) == ({"known": 4}, 4)
    assert (sorted(rows(index)), index.copies()) == (own, {})


def test_an_index_that_goes_alone_keeps_its_paths(make, folder, tmp_path):
    before = rows(make(folder, path=folder / ".labels.index"))
    index = Index.open(shutil.move(folder / ".labels.index", tmp_path / ".labels.index"))
    assert (rows(index), index.remove(missing=True), rows(index)) == (before, 0, before)


@pytest.mark.parametrize("is_old", [False, True])
def test_tiles_are_remembered_and_survive_a_turn(make, folder, is_old, encoded):
    index = make(folder / "n", tiles=48)
    if is_old:
        to_format_1(index.path)
    ids = set(rows(index).values())
    assert counts(index.add(folder / "n")) == {"known": 8}
    retag(folder / "n/0.jpg", orientation=6)
    index.add(folder / "n")
    assert (set(rows(index).values()), sum(encoded)) == (ids, 8)
    assert all(index.identify(source) == image for source, image in rows(index).items())
    edit(folder / "n/new.jpg")
    assert index.add(folder).added == 4 + 2
    index.add(folder, tiles=0)
    assert sorted(rows(index)) == sorted(map(str, folder.glob("*/*")))


def test_an_interrupted_file_gets_the_rest_of_its_tiles(make, folder):
    index = make()
    stops = iter([True, False])
    index.add_sources(index.sources([folder / "n"], Splitting(tiles=48)), watch=lambda _: next(stops))
    assert (len(index), index.add(folder / "n").added) == (2, 6)


def test_images_in_a_zip_are_followed(make, folder, tmp_path):
    def pack(*names):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for name in names:
                archive.write(folder / name, name)

    pack("n/0.jpg", "n/1.jpg")
    index = make(tmp_path / "a.zip")
    pack("n/0.jpg", "s/2.jpg")
    assert counts(index.add(tmp_path / "a.zip")) == {"added": 1, "known": 1, "deleted": 1}
    assert sorted(rows(index)) == [f"{tmp_path}/a.zip#{name}" for name in ("n/0.jpg", "s/2.jpg")]


def test_deep_images_share_one_range(tmp_path, siglip):
    scene = np.asarray(tiny.picture().convert("L"), np.float32) / 50
    for name, warmth in (("cold", 270), ("warm", 300)):
        (tmp_path / f"{name}.tif").write_bytes(tiff(scene + warmth))
    Index.open(tmp_path / "index", create=True, model=siglip).add(tmp_path)
    warm, cold = Index.open(tmp_path / "index").search(image=tmp_path / "warm.tif")
    assert (warm.source, warm.score) == (str(tmp_path / "warm.tif"), pytest.approx(1, abs=1e-3))
    assert cold.score < 0.99


class TestFormat1:
    LABELS = {"0.jpg": "blue", "3.jpg": "green"}  # noqa: RUF012

    @pytest.fixture
    def old(self, make, folder, tmp_path):
        """A project of two labels, on ids of format 1 that it has not traced."""
        index = make(folder)
        self.rows = to_format_1(index.path)
        project = Project.create(tmp_path / "p.ratta", "red,green,blue", index.path)
        project.label({next(folder.glob(f"*/{name}")): label for name, label in self.LABELS.items()})
        self.mark_as_old(project)
        return project

    def mark_as_old(self, project):
        with closing(sqlite3.connect(project.path)) as connection, connection:
            connection.execute("REPLACE INTO aliases (id) SELECT image FROM labels")

    def test_it_is_read_without_being_written(self, old, folder):
        before = rows(old.index)
        retag(folder / "n/0.jpg")
        edit(folder / "n/1.jpg")
        found = [old.index.identify(source) for source in before]
        assert found == [None if source.endswith("1.jpg") else image for source, image in before.items()]
        assert (labels(old.path), Index.open(old.index.path).format_version) == (self.LABELS, 1)

    def test_it_opens_where_it_cannot_be_written(self, old, monkeypatch):
        monkeypatch.setattr("ratta._index.local_place.LocalPlace.sole_writer", None)
        index = Index.open(old.index.path)
        assert (len(index.search("red")), index.verify().problems, index.copies()) == (4, (), {})

    def test_an_upgrade_that_is_cut_short_at_any_commit_is_finished_by_the_next(
        self, old, folder, monkeypatch
    ):
        before = rows(old.index)
        retag(folder / "n/0.jpg")
        usual = LocalPlace.committing

        @contextmanager
        def fatal(place):
            version = version_of_tables(old.index.tables)
            with usual(place):
                yield
            if version_of_tables(old.index.tables) != version:
                raise KeyboardInterrupt

        monkeypatch.setattr(LocalPlace, "committing", fatal)
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                Index.open(old.index.path).add(folder)
            assert rows(old.index) == before
        monkeypatch.setattr(LocalPlace, "committing", usual)
        old.index.add(folder)
        assert (rows(old.index), labels(old.path), old.index.tables.files.count()) == (before, self.LABELS, 4)

    def test_files_retagged_before_the_upgrade_keep_their_ids(self, old, folder, encoded):
        before = rows(old.index)
        retag(folder / "n/0.jpg")
        retag(folder / "s/2.jpg", orientation=8)
        edit(folder / "s/3.jpg")
        assert (counts(old.index.add(folder)), encoded) == ({"added": 1, "known": 3, "edited": 1}, [1])
        assert rows(old.index).items() >= set(list(before.items())[:3])
        assert (labels(old.path), old.index.format_version) == ({"0.jpg": "blue"}, 2)

    def test_doubled_rows_are_merged_and_the_latest_label_wins(self, old, make, folder):
        before = rows(old.index)
        for path in folder.glob("*/*"):
            retag(path)
        shutil.rmtree(old.index.path)
        doubled = to_format_1(make(folder).path, self.rows)
        project = Project.open(old.path)
        project.label({doubled["id"][7].as_py(): "red"})
        self.mark_as_old(project)
        assert len(project.index) == 8
        project.index.add(folder)
        assert (rows(project.index), labels(old.path)) == (before, {"0.jpg": "blue", "3.jpg": "red"})

    def test_files_both_moved_and_retagged_before_the_upgrade(self, old, folder, tmp_path):
        retag(folder / "n/0.jpg")
        old.index.add(folder.rename(tmp_path / "moved"))
        assert (len(old.index), labels(old.path)) == (4, self.LABELS)

    @pytest.mark.parametrize("was_upgraded", [False, True])
    def test_labels_outlive_retagging_and_a_rebuilt_index(self, old, make, folder, was_upgraded, caplog):
        if was_upgraded:
            old.index.add(folder)
            labels(old.path)
        retag(folder / "n/0.jpg")
        (folder / ("n" if was_upgraded else "s")).rename(folder / "elsewhere")
        shutil.rmtree(old.index.path)
        make(folder)
        assert labels(old.path) == self.LABELS
        assert ("They keep their labels" in caplog.text) != was_upgraded

    def test_labels_outlive_that_in_a_reviewed_folder_that_has_moved(self, old, make, folder, tmp_path):
        retag(folder / "n/0.jpg")
        moved = folder.rename(tmp_path / "moved")
        old.relink(make(moved, path=moved / ".labels.index"))
        assert labels(old.path) == self.LABELS

    def test_a_deleted_image_comes_back_under_its_id(self, old, folder, tmp_path):
        before = rows(old.index)
        old.index.add(folder)
        (folder / "n/0.jpg").rename(tmp_path / "0.jpg")
        edit(folder / "n/0.jpg")
        old.index.add(folder)
        assert labels(old.path) == {"3.jpg": "green"}
        (tmp_path / "0.jpg").replace(folder / "n/0.jpg")
        old.index.add(folder)
        assert (rows(old.index), labels(old.path)) == (before, self.LABELS)

    def test_an_image_that_was_decoded_wrongly_is_encoded_again(self, make, folder, encoded):
        drawing = Image.new("RGBA", (48, 40))
        drawing.paste("white", (8, 8, 30, 30))
        drawing.save(folder / "white.png")
        index = make(folder)
        to_format_1(index.path)
        before = rows(index)
        image = before[str(folder / "white.png")]
        right = index.thumbnails([image])
        index.store.update(
            "thumbnail", {image: index.thumbnails(before.values())[before[str(folder / "n/0.jpg")]]}
        )
        index.add(folder)
        assert (rows(index), index.thumbnails([image]), encoded[-1], sum(encoded)) == (before, right, 1, 6)
