"""Exports of an archive with tags, RAW files, copies and odd names, and onto a disk that fails."""

import errno
import json
import resource
import shutil
import signal
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest
import tiny
from PIL import ExifTags, Image, PngImagePlugin
from project.exports.odd_names import LIGHTROOM, by_person, keywords
from project.imports.bare import read_rows, write_rows

from ratta import Index, Project, UsageError

CLASSES = ["gull, herring", "a/b|c", "empty"]
LONG = "x" * 251 + ".jpg"
NONE = "none of these"


@pytest.fixture(scope="module")
def original(tmp_path_factory, siglip):
    work = tmp_path_factory.mktemp("work")
    tags = Image.Exif()
    tags[ExifTags.Base.Rating] = 5
    tags[ExifTags.Base.XPKeywords] = "coast;dawn\0".encode("utf-16-le")
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2025:05:02 12:10:00"}
    tags[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (18.0, 15.0, 0.0)}
    files = {
        "north/tagged.jpg": {"xmp": LIGHTROOM.encode()},
        "north/exif.jpg": {"exif": tags},
        "north/twin.jpg": {},
        "north/live.jpg": {},
        f"north/{LONG}": {},
        f"south/{LONG}": {},
        "south/CON.jpg": {},
        "south/exif.tif": {},
        "south/odd.jfif": {"format": "JPEG"},
    }
    for seed, (name, options) in enumerate(files.items()):
        (work / "traps" / name).parent.mkdir(parents=True, exist_ok=True)
        tiny.picture("red", seed).save(work / "traps" / name, **options)
    shutil.copy(work / "traps/north/tagged.jpg", work / "traps/south/copy.jpg")
    index = Index.open(work / "index", create=True, model=siglip, backend="torch")
    index.add(work / "traps")
    for name, text in {"twin.cr2": "raw", "live.mov": "clip", "live.xmp": LIGHTROOM}.items():
        (work / "traps/north" / name).write_text(text)
    project = Project.create(work / "p.ratta", CLASSES, index)
    project.label({work / "traps" / name: label for name, label in zip(files, CLASSES, strict=False)})
    return project


@pytest.fixture
def traps(original):
    return original.path.parent / "traps"


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copy(original.path, tmp_path))


@pytest.fixture
def export(project, tmp_path):
    def run(name, kind=None):
        assert project.export(tmp_path / name, kind).failed == 0
        return tmp_path / name

    return run


def test_each_copy_has_a_row_with_its_site_and_time(export, project, traps):
    rows = {Path(row["image"]).relative_to(traps).as_posix(): row for row in read_rows(export("a.csv"))}
    assert len(rows) == 10
    assert [rows["south/copy.jpg"][key] for key in ("label", "by", "site")] == [CLASSES[0], "person", "south"]
    assert rows["north/exif.jpg"]["taken"] == "2025-05-02T12:10:00"
    rows["south/copy.jpg"]["label"] = "empty"
    project.label(write_rows(project.path.with_name("a.csv"), list(rows.values())))
    assert by_person(project)[rows["north/tagged.jpg"]["id"]] == "empty"


def test_a_new_side_car_hides_nothing_and_reaches_every_program(export):
    north, south = sorted(export("mirror", "xmp").iterdir())
    gull = "gull\N{SINGLE LOW-9 QUOTATION MARK} herring"
    assert (
        keywords(north / "tagged.jpg.xmp")
        == keywords(south / "copy.jpg.xmp")
        == ["été", "blue", gull, "ratta: by person"]
    )
    assert gull in keywords(north / "tagged.jpg.xmp", ".//{*}hierarchicalSubject//{*}li")
    assert 'Rating="4"' in (north / "tagged.jpg.xmp").read_text()
    assert keywords(north / "exif.jpg.xmp")[:3] == ["coast", "dawn", "a\N{DIVISION SLASH}b\N{DIVIDES}c"]
    assert ElementTree.parse(north / "exif.jpg.xmp").find(".//{*}Rating").text == "5"
    assert keywords(north / "twin.xmp") == keywords(north / "twin.jpg.xmp") == ["empty", "ratta: by person"]
    assert "ratta: by model" in keywords(north / "live.xmp") and not (north / "live.jpg.xmp").exists()
    assert (north / LONG).with_suffix(".xmp").exists()


def test_class_folders_take_any_name_and_resume_after_a_kill(export, project):
    project.label({each.id: "empty" for each in project.answers()})
    folder = export("sorted")
    assert len(list(folder.glob("empty/*"))) == 9 and not (folder / "empty/CON.jpg").exists()
    for output, kind in [(folder / "empty", "folders"), (export("set", "fiftyone") / "data", "fiftyone")]:
        (output / ".ratta-0123456789ab.partial").mkdir()
        (output / ".ratta-0123456789ab.partial/in-use").touch()
        export(output.parent.name, kind)


def test_other_tools_get_files_that_they_can_read(export):
    assert {path.suffix for path in (export("set", "fiftyone") / "data").iterdir()} == {".jpg", ".tif"}
    tasks = json.loads((export("studio", "label-studio") / "tasks.json").read_text())
    assert {Path(task["data"]["image"]).suffix for task in tasks} == {".jpg", ".png"}
    assert [Image.open(path).format for path in export("studio", "label-studio").glob("*.parts/*.png")] == [
        "PNG"
    ]


def test_a_class_named_like_a_date_stays_text(export, project):
    project.rename_class("empty", "2025-05-02")
    assert (
        "2025-05-02"
        in pq.read_table(export("set", "huggingface") / "train/metadata.parquet")["label"].to_pylist()
    )


@pytest.mark.parametrize("kind", ["folders", "huggingface", "fiftyone", "camtrap-dp", "timelapse", "html"])
def test_what_is_sent_on_holds_no_absolute_path(kind, export, traps):
    output = export("out", kind)
    for path in [output] if output.is_file() else filter(Path.is_file, output.rglob("*")):
        assert bytes(traps.parent) not in path.read_bytes()


@pytest.mark.parametrize("kind", ["folders", "huggingface", "xmp", "xlsx"])
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_stops_the_export_at_once(kind, project, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # The limit would cut a lazy import's cache short.
    project.status()
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(OSError) as fault:
            project.export(tmp_path / "out", kind)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (fault.value.errno, "Passed over" in caplog.text) == (errno.EFBIG, False)


@pytest.mark.parametrize(
    ("name", "kind"), [("a.csv", "timelapse"), ("a.zip", "ecotaxa"), ("dp", "camtrap-dp")]
)
def test_a_field_tools_file_carries_a_persons_labels_and_no_guess(
    name, kind, export, project, tmp_path, traps
):
    output = export(name, kind)
    other = Project.create(tmp_path / "other.ratta", CLASSES, project.index)
    other.label(output)
    assert by_person(other) == by_person(project)
    project.label({traps / "north/twin.jpg": NONE})
    assert project.label(output) is None


def test_timelapses_corrections_come_back(export, project):
    known = by_person(project)
    rows = read_rows(export("a.csv", "timelapse"))
    (row,) = (each for each in rows if each["File"] == "CON.jpg")
    assert (row["RootFolder"], row["RelativePath"]) == ("traps", "south")
    row["ratta_label"] = NONE
    project.label(write_rows(project.path.with_name("a.csv"), rows))
    assert list(by_person(project).values()).count(NONE) == len(by_person(project)) - len(known) == 1


def test_ecotaxa_gets_each_image_under_a_name_of_its_own(export, tmp_path):
    with zipfile.ZipFile(export("a.zip", "ecotaxa")) as archive:
        types, *rows = read_rows(Path(archive.extract("ecotaxa_ratta.tsv", tmp_path)), "\t")
        assert {row["img_file_name"] for row in rows} == set(archive.namelist()) - {"ecotaxa_ratta.tsv"}
    assert set(types.values()) == {"[t]"} and len({row["object_id"] for row in rows}) == 10
    assert [row["object_annotation_status"] for row in rows].count("validated") == 4


def test_camtrap_dp_invents_no_position_and_keeps_what_is_filled_in(export, caplog, project):
    folder = export("dp", "camtrap-dp")
    north, south = read_rows(folder / "deployments.csv")
    assert [(each["latitude"], each["longitude"]) for each in (north, south)] == [
        ("-33.5", "18.25"),
        ("", ""),
    ]
    assert "1 deployment, such as 'south'" in caplog.text
    north["deploymentStart"] = "2025-05-01T00:00:00+02:00"
    write_rows(folder / "deployments.csv", [north, south | {"latitude": "-34", "longitude": "18"}])
    caplog.clear()
    export("dp", "camtrap-dp")
    assert "latitude" not in caplog.text and read_rows(folder / "deployments.csv")[1]["latitude"] == "-34"
    assert "2025-05-02T12:10:00+02:00" in {row["timestamp"] for row in read_rows(folder / "media.csv")}
    (folder / "datapackage.json").write_text("{}")
    with pytest.raises(UsageError, match="did not write"):
        project.export(folder, "camtrap-dp")


def test_exported_folders_follow_an_archive_that_is_retagged_edited_and_thinned(siglip, tmp_path):
    retagged, edited, deleted = tiny.write_pictures(tmp_path / "photos", 3)
    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    index.add(retagged.parent)
    project = Project.create(tmp_path / "p.ratta", CLASSES, index)
    project.label(dict.fromkeys([retagged, edited, deleted], "empty"))
    for name in ("sorted", "a.csv"):
        project.export(tmp_path / name)
    tags = PngImagePlugin.PngInfo()
    tags.add_text("Title", "Dawn")
    Image.open(retagged).copy().save(retagged, pnginfo=tags)
    tiny.picture("blue", 99).save(edited)
    deleted.unlink()
    index.add(retagged.parent)
    project.label({retagged: NONE})
    for _ in range(2):
        assert project.label(tmp_path / "sorted") is None
        assert project.export(tmp_path / "sorted").failed == 0
    assert [path.parent.name for path in tmp_path.glob("sorted/*/000*")] == [NONE]
    assert project.label(tmp_path / "a.csv") is None
