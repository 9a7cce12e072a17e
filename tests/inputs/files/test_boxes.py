"""Boxes and points as other tools write them."""

import json
import logging
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ratta import ImageError, UsageError
from ratta._base.parts import Region
from ratta._inputs.files.points import around, region_of_point
from ratta._inputs.files.splitting import Splitter, Splitting

BOX = Region(15, 10, 30, 50)
SHARES = [0.1, 0.1, 0.2, 0.5]


def photo_at(path, colour="red"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (150, 100), colour).save(path)
    return str(path)


@pytest.fixture
def photo(tmp_path):
    return photo_at(tmp_path / "site/a.png")


@pytest.fixture
def split(tmp_path):
    def split(content, *paths, **options):
        is_table = isinstance(content, str)
        file = tmp_path / ("marks.csv" if is_table else "marks.json")
        file.write_text(content if is_table else json.dumps(content), "utf-8-sig")
        return Splitter(Splitting(boxes=file, **options), paths)

    return split


@pytest.fixture
def regions(split):
    return lambda content, *paths, **more: [
        each.region for each in split(content, *paths, **more).parts(paths[0])
    ]


def coco(name="site/a.png", *boxes, **size):
    annotations = [{"image_id": 7, "bbox": box} for box in boxes or [(15, 10, 30, 50)]]
    return {"images": [{"id": 7, "file_name": name, **size}], "annotations": annotations}


def detector(name, **more):
    found = [
        {"category": "1", "conf": 0.9, "bbox": SHARES},
        {"category": "2", "conf": 0.01, "bbox": [0, 0, 1, 1]},
    ]
    return {"images": [{"file": name, "detections": found}, {"file": f"{name}x", "failure": "lost"}], **more}


@pytest.mark.parametrize(
    "content",
    [
        coco(),
        coco("./a.png", (30, 20, 60, 100), width=300, height=200),
        coco() | {"annotations": [{"image_id": 7, "bbox_relative": SHARES}], "info": [], "categories": 3},
        detector("site\\a.png"),
        detector("D:\\traps\\2026\\a.png"),
        detector("/home/someone/site/a.png"),
        {"predictions": [{"filepath": "site/a.png", "detections": [{"conf": 0.9, "bbox": SHARES}]}]},
    ],
)
def test_boxes_as_tools_write_them(photo, content, regions):
    assert regions(content, photo) == [BOX]


def test_boxes_that_cannot_be_trusted_say_why(photo, tmp_path, regions):
    assert regions(coco("a.png", (-5, 90, 20, 99)), photo) == [Region(0, 90, 15, 10)]
    with pytest.raises(ImageError, match="drawn on an image of 100 x 150"):
        regions(coco(width=100, height=150), photo)
    with pytest.raises(UsageError, match=r"such as other/a\.png"):
        regions(coco("other/a.png"), photo)
    with pytest.raises(UsageError, match="could be"):
        regions(coco("a.png"), photo, shutil.copy(photo, str(tmp_path)))
    with pytest.raises(UsageError, match=r"SpeciesNet file: at annotations\.0\.bbox"):
        regions(coco("a.png", "wide"), photo)


def test_lost_boxes_are_counted_and_many_are_refused(photo, regions, caplog, monkeypatch):
    content = coco("a.png", (15, 10, 30, 50), (500, 0, 9, 9), (3.5, 3.5, 0, 0), (20, 20, -5, 5))
    assert regions(content, photo) == [BOX]
    assert caplog.messages == [
        f"{photo}: passed over 3 boxes, empty or outside the image, which is 150 x 100."
    ]
    monkeypatch.setenv("RATTA_MAX_PARTS", "3")
    with pytest.raises(ImageError, match="RATTA_MAX_PARTS"):
        regions(content, photo)


@pytest.mark.parametrize(
    ("info", "count"),
    [
        ({}, 1),
        ({"detector": "md_v4.1.0.pb"}, 0),
        ({"detector": "md_v1000.0.0-redwood.pt"}, 1),
        ({"detector": "md_v4.1.0.pb", "detector_metadata": {"typical_detection_threshold": 0}}, 2),
    ],
)
def test_the_least_score_is_the_one_that_the_detector_advises(info, count, photo, regions):
    content = detector("a.png", info=info)
    content["images"][0]["detections"][0]["conf"] = 0.3
    assert len(regions(content, photo)) == count
    assert len(regions(content, photo, min_box_score=0)) == 2


def test_categories_are_kept_and_can_be_chosen(photo, split):
    def categories(content, **more):
        splitter = split(content, photo, min_box_score=0, **more)
        return [splitter.category(photo, part) for part in splitter.parts(photo)]

    content = detector("a.png", detection_categories={"1": "bird", "2": "person"})
    assert categories(content) == categories(content, box_categories="Bird, 2") == ["bird", "person"]
    assert categories(detector("a.png"), box_categories=["human"]) == ["person"]
    with pytest.raises(UsageError, match="no category 'animal'; it has 'bird', 'person'"):
        categories(content, box_categories="animal")
    content = coco() | {"categories": [{"id": 4, "name": "fox"}]}
    content["annotations"][0]["category_id"] = 4
    assert categories(content, box_categories="fox") == ["fox"]


@pytest.mark.parametrize(
    "failed",
    [
        {"failure": "Failure image access", "detections": None},
        {"failures": ["DETECTOR"]},
        {"detections": None},
    ],
)
def test_a_failure_of_the_detector_is_no_blank(failed, photo, split, tmp_path, caplog):
    caplog.set_level(logging.INFO, "ratta")
    blank = photo_at(tmp_path / "b.png")
    images = [{"file": "a.png", **failed}, {"file": "b.png", "detections": [], "failures": ["GEOLOCATION"]}]
    splitter = split({"images": images}, photo, blank)
    assert (splitter.parts(blank), caplog.messages) == ([], ["Passed over 1 image with no box."])
    with pytest.raises(ImageError, match="the detector failed on it"):
        splitter.parts(photo)


def test_one_cameras_boxes_never_land_on_anothers_photo(tmp_path, split):
    one, other = (photo_at(tmp_path / f"traps/cam{name}/a.png", name) for name in ("red", "blue"))
    for name in (other, "D:\\traps\\camblue\\a.png", "E:\\2026\\camblue\\a.png"):
        splitter = split(detector(name), one, other)
        assert (len(splitter.parts(one)), len(splitter.parts(other))) == (0, 1)
        with pytest.raises(UsageError, match="is another folder"):
            split(detector(name), one)
    with pytest.raises(UsageError, match="is another folder"):
        split(detector("D:\\traps\\camgreen\\a.png"), one)


def test_points_become_squares(photo, regions, caplog):
    table = "Name,Date,Row,Column,Label\na.png,,50,60,sand\na.png,,0,149.0,coral\na.png,,100,3,sand\n"
    assert regions(table, photo, point_size=20) == [Region(50, 40, 20, 20), Region(139, 0, 11, 10)]
    assert "passed over 1 point, outside the image" in caplog.text
    with pytest.raises(UsageError, match="row 2 needs a name and two whole numbers"):
        regions("Name;Row;Column\na.png;1.528;3\n", photo)
    with pytest.raises(UsageError, match="columns Name, Row and Column"):
        regions("image,label\na.png,sand\n", photo)


@given(st.sets(st.tuples(st.integers(0, 99), st.integers(0, 149)), max_size=20), st.integers(8, 45))
def test_each_point_finds_its_own_square_again(points, side):
    squares = {point: around(*point, side, 150, 100) for point in {(50, 70), *points}}
    assert len(set(squares.values())) == len(squares)
    assert all(region_of_point(*point, set(squares.values())) == squares[point] for point in squares)
    assert region_of_point(50, 70, set(squares.values()) - {squares[50, 70]}) is None
