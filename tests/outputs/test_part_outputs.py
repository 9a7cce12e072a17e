"""Tiles, pages and frames in the outputs of `classify` and in a project's exports."""

import csv
import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import openpyxl
import pytest
import tiny
from PIL import Image

from ratta import Index, Prediction, Project
from ratta._base.parts import Region
from ratta._encoders.runtime import Runtime
from ratta._index.sources import Sources
from ratta._inputs.files.splitting import Splitting
from ratta._outputs.formats import Layout, prediction_writer
from ratta._outputs.reports.evidence import write_report
from ratta._outputs.sorting import Sorter

SIDE = 32
PAINTS = {"red": (255, 0, 0), "blue": (0, 0, 255)}
TILES = ("red", "blue", "blue")


def write_map(path):
    """Its last two tiles have the same pixels."""
    image = Image.new("RGB", (SIDE * len(TILES), SIDE))
    for at, name in enumerate(TILES):
        image.paste(PAINTS[name], (at * SIDE, 0, (at + 1) * SIDE, SIDE))
    image.save(path)
    return str(path)


def paint_of(path):
    with Image.open(path) as image:
        assert image.size == (SIDE, SIDE)
        ((_, paint),) = image.getcolors()
    return next(name for name in PAINTS if PAINTS[name] == paint)


def listing(root):
    return sorted(path.relative_to(root).as_posix() for path in root.glob("*/*"))


@pytest.fixture
def predictions(tmp_path):
    image = write_map(tmp_path / "map.png")
    first, second = (Image.new("RGB", (SIDE, SIDE), paint) for paint in PAINTS.values())
    first.save(stack := str(tmp_path / "stack.tif"), save_all=True, append_images=[second])
    tiles = [
        Prediction(image=image, region=Region(at * SIDE, 0, SIDE, SIDE), label=name, score=0.5)
        for at, name in enumerate(TILES)
    ]
    pages = [Prediction(image=stack, page=page, label=name, score=0.5) for page, name in enumerate(PAINTS, 1)]
    return [*tiles, *pages, Prediction(image=stack, frames=2, label="blue", score=0.5)]


def test_rows_say_their_part(predictions, tmp_path):
    predictions.append(Prediction(image="clip.mp4", time=0.0, error="the frame is damaged"))
    for kind in ("csv", "xlsx", "table"):
        with prediction_writer(tmp_path / f"out.{kind}", kind, Layout(list(PAINTS), 1, parts=True)) as write:
            for prediction in predictions:
                write(prediction)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header[6:] == ["time", "page", "x", "y", "width", "height", "frames", "unfamiliar", "model_label"]
    expected = [",,32,0,32,32,", ",,64,0,32,32,", ",1,,,,,", ",2,,,,,", ",,,,,,2", "0.0,,,,,,"]
    assert [",".join(row[6:-2]) for row in rows[1:]] == expected
    assert [row[0] for row in rows] == [each.image for each in predictions]
    sheet = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert (list(sheet[0]), sheet[2][6:-2]) == (header, (None, None, 32, 0, 32, 32, None))
    table = (tmp_path / "out.table").read_text()
    assert all(each in table for each in ("png#xywh=32,0,32,32", "#page=2", "tif (2 frames)", "clip.mp4#t=0"))


def test_tiles_are_sorted_as_images_and_a_stack_once(predictions, tmp_path):
    root = tmp_path / "sorted"
    for _ in range(2):
        with Sorter(root, PAINTS, link=True) as sorter:
            for prediction in predictions:
                sorter.place_answer(prediction)
    tiles = ["blue/map_x32_y0_w32_h32.png", "blue/map_x64_y0_w32_h32.png", "red/map_x0_y0_w32_h32.png"]
    assert listing(root) == sorted([*tiles, "blue/stack.tif"])
    assert [paint_of(root / tile) for tile in tiles] == ["blue", "blue", "red"]


def test_a_report_shows_each_part(predictions, tmp_path):
    write_report(tmp_path / "report.html", predictions, lambda ids: {}, {}, [])
    cards = (tmp_path / "report.html").read_text().split("<article")[1:]
    photos = [card.split("base64,")[1].split('"')[0] for card in cards]
    red, blue = photos[:2]
    assert red != blue
    assert photos[2:] == [blue, red, blue, blue]
    assert "at x 32, y 0" in cards[1] and "page 2" in cards[4] and "from 2 frames" in cards[5]


@pytest.fixture(scope="module")
def original(tmp_path_factory, siglip):
    work = tmp_path_factory.mktemp("parts")
    (work / "maps").mkdir()
    image = write_map(work / "maps/map.png")
    index = Index.open(work / "index", create=True, model=siglip)
    Index(work / "index", Runtime()).add_sources(Sources([image], splitting=Splitting(tiles=SIDE)))
    project = Project.create(work / "p.ratta", list(tiny.COLOURS), index)
    project.label({each.id: name for each, name in zip(project.answers(), TILES, strict=True)})
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copy(original.path, tmp_path))


@pytest.fixture
def export(ratta, project, tmp_path):
    def run(name, kind):
        result = ratta("project", "export", project.path, "-o", tmp_path / name, "--format", kind)
        assert result.code == 0, result.err
        return tmp_path / name

    return run


def test_exported_rows_carry_the_part_and_come_back(export, project, original):
    image = str(original.path.parent / "maps/map.png")
    rows = list(csv.DictReader(export("out.csv", "csv").read_text().splitlines()))
    assert [(row["image"], row["x"], row["time"]) for row in rows] == [
        (image, x, "") for x in ("0", "32", "64")
    ]
    line = json.loads(export("out.jsonl", "jsonl").read_text().splitlines()[1])
    assert (line["image"], line["region"]) == (image, {"x": 32, "y": 0, "width": 32, "height": 32})
    assert "time" not in line
    book = openpyxl.load_workbook(path := export("out.xlsx", "xlsx"))
    assert next(book["Answers"].values) == tuple(rows[0])
    book["Answers"]["C4"] = "green"
    book.save(path)
    project.label(path)
    assert [each.label for each in project.answers()] == ["red", "blue", "green"]


def test_a_tile_that_is_moved_between_exported_folders_is_a_correction(export, project):
    root = export("sorted", "folders")
    (root / "blue/map_x64_y0_w32_h32.png").rename(root / "red/mine.png")
    project.label(root)
    assert [each.label for each in project.answers()] == ["red", "blue", "red"]
    project.label({next(project.answers()).id: "blue"})
    export("sorted", "folders")
    assert listing(root) == ["blue/map_x0_y0_w32_h32.png", "blue/map_x32_y0_w32_h32.png", "red/mine.png"]


def test_other_tools_get_each_tile_as_an_image(export, project, tmp_path):
    train = export("set", "huggingface") / "train"
    rows = map(json.loads, (train / "metadata.jsonl").read_text().splitlines())
    assert [(row["label"], paint_of(train / row["file_name"])) for row in rows] == [
        (each, each) for each in TILES
    ]
    data = export("fifty", "fiftyone") / "data"
    assert [paint_of(data / f"{each.id}.png") for each in project.answers()] == list(TILES)
    studio = export("studio", "label-studio")
    root = (studio / "tasks.readme.txt").read_text().split("DOCUMENT_ROOT=")[1].splitlines()[0]
    addresses = [task["data"]["image"] for task in json.loads((studio / "tasks.json").read_text())]
    assert [paint_of(Path(root, *parse_qs(urlsplit(each).query)["d"])) for each in addresses] == list(TILES)
    assert project.label(studio / "tasks.json") is None


def test_a_side_car_has_the_keywords_of_every_tile(export):
    (side_car,) = export("mirror", "xmp").iterdir()
    keywords = [item.text for item in ElementTree.parse(side_car).findall(".//{*}subject//{*}li")]
    assert (side_car.name, keywords) == ("map.png.xmp", ["red", "blue", "ratta: by person"])
