"""A project and its review, on an index of tiles."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from parted import SIDE, index_of, tiles_of
from PIL import Image

from ratta import Project, UsageError
from ratta._base.parts import split_name
from ratta._base.samples import Sample
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.pictures import sample_id
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._workflows.review.catalogue import Catalogue
from ratta._workflows.review.pictures import full_size

NAMES = list(tiny.COLOURS)
TILES = 12


def file_of(name):
    return Path(split_name(name)[0])


def truth(name):
    return file_of(name).stem.split("-")[0]


def by_person(project):
    return {each.image: each.label for each in project.answers() if each.by == "person"}


def sheet(path, *rows):
    path.write_text("\n".join(",".join(f'"{cell}"' for cell in row) for row in rows))
    return path


@pytest.fixture(scope="module")
def archive(tmp_path_factory, siglip):
    """Six maps, of which the first is also there as a whole."""
    folder = tmp_path_factory.mktemp("maps")
    maps = [(folder / f"{colour}-{at}.png", colour) for at, colour in enumerate(NAMES * 2)]
    tiles = [name for at, each in enumerate(maps) for name in tiles_of(*each, TILES, start=TILES * at)]
    return index_of(tmp_path_factory.mktemp("tiles"), siglip, [*reversed(tiles), str(maps[0][0])]), tiles


@pytest.fixture
def tiles(archive):
    return archive[1]


@pytest.fixture
def project(tmp_path, archive):
    return Project.create(tmp_path / "maps.ratta", NAMES, archive[0])


def test_an_audit_goes_round_the_files_and_says_what_it_speaks_of(project, tiles):
    project.label({tiles[-1]: truth(tiles[-1])})
    drawn = project.next(24, audit=True)
    files = [file_of(each.image) for each in drawn]
    assert all(3 <= files.count(file_of(name)) <= 5 for name in tiles)
    project.label({each.image: truth(each.image) for each in drawn})
    status = project.status()
    assert (status.audited, status.skipped) == (24, 0)
    assert all(count.low <= 24 <= count.high for count in status.counts.values())
    (scope,) = (each for each in status.warnings if "these 6 files only" in each)
    assert "24 images from 6 files" in scope
    assert f"shares a file with {files.count(file_of(tiles[-1]))} of them" in scope


def test_a_part_is_found_by_its_name_its_id_or_a_copy(project, tiles, tmp_path):
    copy = shutil.copy(file_of(tiles[20]), tmp_path / "moved.png")
    fragments = [name.partition("#")[2] for name in tiles]
    rows = [
        (tiles[13], ""),
        (Path(tiles[14]).name, ""),
        (f"moved.png#{fragments[15]}", ""),
        (file_of(tiles[16]), sample_id(tiles[16])),
        (file_of(tiles[1]), sample_id(tiles[1])),
    ]
    project.label(sheet(tmp_path / "a.csv", ("image", "id", "label"), *((*row, "red") for row in rows)))
    project.label({f"{copy}#{fragments[17]}": "red"})
    assert by_person(project).keys() == {tiles[1], *tiles[13:18]}
    with pytest.raises(UsageError, match="disagree"):
        project.label(
            sheet(tmp_path / "b.csv", ("image", "id", "label"), (tiles[2], sample_id(tiles[3]), "red"))
        )


def test_a_file_that_is_held_in_parts_takes_no_label(project, tiles, tmp_path):
    file = file_of(tiles[20])
    sheets = [
        sheet(tmp_path / f"{at}.csv", ("image", "label"), (name, "red"))
        for at, name in enumerate([file, file.name])
    ]
    for labels in ({file: "red"}, *sheets):
        with pytest.raises(UsageError, match=f"as {TILES} parts, such as .*#xywh="):
            project.label(labels)
    assert not by_person(project)


def test_no_sibling_is_shown_as_evidence(project, tiles, tmp_path):
    project.label({name: truth(name) for name in tiles[::5]})
    snapshot = Project(project.path, Runtime()).snapshot()
    classifier = project.classifier()
    classifier.save(tmp_path / "c")
    predictions = [
        snapshot.explain(snapshot.images.sources.index(tiles[1])),
        classifier.predict(tiles[1]),
        classifier.load(tmp_path / "c").predict(tiles[1]),
    ]
    for prediction in predictions:
        files = {file_of(image.source).name for each in prediction.evidence for image in each.images}
        assert file_of(tiles[3 * TILES]).name in files
        assert file_of(tiles[1]).name not in files


def test_tiles_are_listed_in_their_order(project, tiles):
    images = Project(project.path, Runtime()).images()
    listed = [images.sources[row] for row in Catalogue(images).by_path]
    assert [name for name in listed if "red-0" in name] == [str(file_of(tiles[0])), *tiles[:TILES]]


def test_the_full_picture_is_the_part_as_the_index_renders_it(tmp_path):
    def colour(name, rendering):
        picture = Image.open(io.BytesIO(full_size(Sample(sample_id(name), name), rendering)))
        return picture.size, np.mean(picture, axis=(0, 1)).round(-1).tolist()

    path = tmp_path / "map.png"
    picture = Image.new("RGB", (2 * SIDE, SIDE), (200, 0, 0))
    picture.paste((0, 100, 200), (SIDE, 0, 2 * SIDE, SIDE))
    picture.save(path)
    name = f"{path}#xywh={SIDE},0,{SIDE},{SIDE}"
    assert colour(name, AUTOMATIC) == ((SIDE, SIDE), [0, 100, 200])
    assert colour(name, Rendering(bands=(3, 2, 1))) == ((SIDE, SIDE), [200, 100, 0])

    indexed = Sample(sample_id(name), name)
    Image.new("RGB", (3 * SIDE, SIDE)).save(path)
    assert full_size(indexed, AUTOMATIC) is None
    path.unlink()
    assert full_size(indexed, AUTOMATIC) is None
