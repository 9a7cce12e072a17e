"""A project's exports, read by the libraries that they are for, and brought back as labels."""

import codecs
import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import lxml.html
import openpyxl
import pytest
import tiny
from reviewing import truth

from ratta import Index, Project
from ratta._inputs.classes.folder_names import folder_name
from ratta._inputs.images.identities import sample_id
from ratta._inputs.labels.class_folders import RECORD
from ratta._project.exports.formats import FORMATS, write_questions
from ratta._project.imports.plan import ImportOptions, plan_import
from ratta._project.questions import Question

FORMULA = "=1+1"
ACCENTED = "绿 é <&> $5"
ODD_FILES = ("=cmd #1 100%+.png", "tile_x0041_.png", "test é\x07.png", os.fsdecode(b"caf\xe9.png"))
SUBJECTS = ".//{*}subject//{*}li"
LIGHTROOM = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" xmp:Label="a&#xA;b"
  xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/">
<!-- mine --><dc:subject><rdf:Bag><rdf:li>été</rdf:li><rdf:li>blue</rdf:li></rdf:Bag></dc:subject>
<lr:hierarchicalSubject><rdf:Bag><rdf:li>seasons|été</rdf:li></rdf:Bag></lr:hierarchicalSubject>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""


def make_project(work, model):
    """Twelve images with awkward names: three taught, and three audited, one of them against the model."""
    photos = work / "photos"
    tiny.write_pictures(photos, 12)
    (photos / "may").mkdir()
    for number, name in enumerate([*ODD_FILES, "000.png"], 7):
        (photos / f"{number:03}.png").rename(photos / "may" / name)
    index = Index.open(work / "index", create=True, model=model)
    index.add(photos)
    project = Project.create(work / "p.ratta", list(tiny.COLOURS), index)
    project.rename_class("red", FORMULA)
    project.rename_class("green", ACCENTED)
    project.label({photos / f"{number:03}.png": name for number, name in enumerate(project.classes)})
    answers = {each.id: each.label for each in project.answers()}
    drawn = [each.id for each in project.next(3, audit=True)]
    project.label({key: answers[key] for key in drawn} | {drawn[0]: "none of these"})
    return project


@pytest.fixture(scope="module")
def original(tmp_path_factory, siglip):
    return make_project(tmp_path_factory.mktemp("work"), siglip)


@pytest.fixture
def photos(original):
    folder = original.path.parent / "photos"
    before = contents(folder)
    yield folder
    for path in contents(folder).keys() - before.keys():
        path.unlink()
    assert contents(folder) == before


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copy(original.path, tmp_path))


@pytest.fixture
def export(ratta, project, tmp_path):
    def run(output, kind=None, code=0):
        flags = ["--format", kind] if kind else []
        result = ratta("project", "export", project.path, "-o", tmp_path / output, *flags)
        assert result.code == code, result.err
        return result.err if code else tmp_path / output

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def labels_of(project):
    return {each.id: (each.label, each.by) for each in project.answers()}


def by_person(project):
    return {each.id: each.label for each in project.answers() if each.by == "person"}


def guesses(project):
    return [each for each in project.answers() if each.by == "model"]


def keywords(path, where=SUBJECTS):
    return [item.text for item in ElementTree.parse(path).findall(where)]


def annotation(*choices, **more):
    return {"result": [{"type": "choices", "value": {"choices": list(choices)}}], **more}


def test_every_listed_format_is_written_and_only_the_classifier_loads_torch(project, tmp_path):
    outputs = {kind: tmp_path / (kind + each.suffix) for kind, each in FORMATS.items()}
    del outputs["classifier"]
    script = """
import sys
from ratta._cli import main

for kind, output in zip(sys.argv[2::2], sys.argv[3::2]):
    try:
        main(["project", "export", sys.argv[1], "--format", kind, "-o", output])
    except SystemExit as stop:
        assert not stop.code, kind
assert "torch" not in sys.modules
"""
    pairs = [each for pair in outputs.items() for each in pair]
    subprocess.run([sys.executable, "-c", script, project.path, *pairs], check=True)
    assert all(path.is_file() if FORMATS[kind].suffix else path.is_dir() for kind, path in outputs.items())


@pytest.mark.parametrize("kind", FORMATS)
def test_no_format_writes_over_an_input(kind, export, project, photos):
    before = project.path.read_bytes()
    for output in (project.path, photos / "000.png", photos.parent / "index/more"):
        export(output, kind, code=2)
    assert project.path.read_bytes() == before


def test_a_csv_tells_excel_that_it_is_utf8(export, ratta, project):
    assert export("out.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"image,")
    assert project.label(export("out.csv")) is None


def test_the_csv_for_excel_is_utf8_whatever_the_terminal_is(export, project, monkeypatch):
    assert export("excel.csv", "csv-excel").read_bytes() == export("out.csv").read_bytes()
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n", write_through=True)
    write_questions(terminal, "csv-excel", [Question("绿.png", "1", "é", 0.5, "")])
    expected = "image,id,label,model_label,score,reason,purpose\r\n绿.png,1,,é,0.5,,teach\r\n"
    assert terminal.buffer.getvalue() == expected.encode("utf-8-sig")


@pytest.mark.parametrize(
    ("name", "kind"), [("a.ods", None), ("a.xlsx", "csv"), ("a.csv", "xlsx"), ("a.zip", "folders")]
)
def test_a_name_that_promises_another_format_is_refused(export, tmp_path, name, kind):
    export(name, kind, code=2)
    assert not (tmp_path / name).exists()


def test_a_workbook_holds_the_answers_the_counts_and_the_audit(export, project):
    book = openpyxl.load_workbook(export("out.xlsx"))
    status = project.status()
    assert all(sheet.freeze_panes == "A2" and sheet["A1"].font.b for sheet in book)
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    answers, counts, audit, audited, classes, sites, statement = (list(sheet.values)[1:] for sheet in book)
    assert {row[1]: (row[2], row[4]) for row in answers} == labels_of(project)
    assert {"tile_x005F_x0041_.png", r"test é\x07.png"} <= {Path(row[0]).name for row in answers}
    for (name, *figures, _), (expected, count) in zip(counts, status.counts.items(), strict=True):
        assert (name, figures) == (expected, pytest.approx([count.estimate, count.low, count.high], abs=1e-5))
    assert (statement, [row[0] for row in classes]) == ([(status.statement,)], list(status.classes))
    assert [(row[0], row[-5]) for row in sites] == [("may", 5), ("photos", 7)]
    accuracy = status.accuracy
    assert [row[1] for row in audit[:3]] == pytest.approx([accuracy.estimate, accuracy.low, accuracy.high])
    assert [(row[2] == row[3], row[5]) for row in audited] == [(False, False), (True, True), (True, True)]


def test_the_report_has_the_statement_and_charts_but_no_path(export, project):
    page = lxml.html.parse(export("report.html")).getroot()
    status = project.status()
    assert status.statement in page.text_content()
    assert {cell.text for cell in page.xpath("//td[1]")} >= set(status.counts)
    assert len(page.find_class("filled")) == len(status.counts) + len(status.confusions)
    assert [each.text for each in page.xpath("//li")] == ["To teach: 3", "To audit: 3"]
    assert str(project.path.parents[1]) not in export("report.html").read_text()


def test_scores_give_every_classs_probability(ratta, project, tmp_path):
    for name in ("a.jsonl", "a.csv"):
        assert ratta("project", "export", project.path, "--scores", "-o", tmp_path / name).code == 0
    lines = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))
    rows = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig", "surrogateescape").splitlines())
    for line, row in zip(lines, rows, strict=True):
        assert sum(line["scores"].values()) == pytest.approx(1, abs=1e-4)
        assert {name: float(row[f"score_{name}"]) for name in line["scores"]} == pytest.approx(
            line["scores"], abs=1e-5
        )
    assert project.label(tmp_path / "a.csv") is None
    assert ratta("project", "export", project.path, "--scores", "-o", tmp_path / "sorted").code == 2


def test_rows_mark_the_images_that_may_fit_no_class(index, pile, tmp_path):
    project = Project.create(tmp_path / "p.ratta", ["red", "green"], index)
    project.label({path: truth(path).replace("blue", "none of these") for path in pile[:18]})
    project.export(tmp_path / "a.csv")
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    marked = {Path(row["image"]) for row in rows if row["may_fit_none"] == "True"}
    assert marked == {path for path in pile[18:] if truth(path) == "blue"} != set()


def test_a_workbook_past_the_row_limit_is_refused(export, tmp_path, monkeypatch):
    monkeypatch.setattr("ratta._project.exports.workbook.MOST_ROWS", 11)
    assert "export it as CSV" in export("out.xlsx", code=2)
    assert not (tmp_path / "out.xlsx").exists()


def test_only_the_corrections_of_a_workbook_become_labels(export, ratta, project):
    path = export("out.xlsx")
    assert project.label(path) is None
    known = by_person(project)
    book = openpyxl.load_workbook(path)
    corrected, confirmed, *_ = (row for row in book["Answers"] if row[4].value == "model")
    corrected[2].value = "pink"
    confirmed[4].value = "Person"
    book.save(path)
    assert f"row {corrected[0].row}: 'pink'" in ratta("project", "label", project.path, path).err
    corrected[2].value = "none of these"
    book.save(path)
    assert "4 rows with the model's own answer" in ratta("project", "label", project.path, path).err
    assert by_person(project) == known | {row[1].value: row[2].value for row in (corrected, confirmed)}
    book["Answers"].delete_rows(2, 12)
    book.save(path)
    assert "found no images" in ratta("project", "label", project.path, path).err


def test_a_users_own_workbook_is_read_or_refused_by_cause(ratta, project, tmp_path, monkeypatch):
    def label():
        return ratta("project", "label", project.path, path)

    path = tmp_path / "mine.xlsx"
    project.rename_class("blue", "7")
    book = openpyxl.Workbook()
    book.active.append(["Notes on the survey"])
    for row in (["My labels"], [], [None, "File name", "Class"], [None, "tile_x005F_x0041_.png", 7.0]):
        (book["May"] if "May" in book else book.create_sheet("May")).append(row)
    book.save(path)
    assert label().code == 0
    assert [(each.label, each.by) for each in project.answers() if "tile" in each.image] == [("7", "person")]
    book.copy_worksheet(book["May"])
    book.save(path)
    assert "'May', 'May Copy'" in label().err
    monkeypatch.setenv("RATTA_MAX_LABEL_FILE_MB", "0.01")
    assert "RATTA_MAX_LABEL_FILE_MB" in label().err
    path.write_bytes(path.read_bytes()[:200])
    assert "save it as an .xlsx" in label().err


def test_only_moved_files_of_exported_folders_become_labels(export, project):
    export("sorted")
    folder = export("sorted")
    assert project.label(folder) is None
    known = by_person(project)
    moved, *others = guesses(project)
    # The model moves on while the folders are being corrected.
    project.label({each.id: "none of these" for each in others[:3]})
    known |= {each.id: "none of these" for each in others[:3]}
    copy = next(path for path, data in contents(folder).items() if data == Path(moved.image).read_bytes())
    target = "none of these" if moved.label == "blue" else "blue"
    copy.rename(folder / target / "moved.png")
    project.label(folder)
    assert by_person(project) == known | {moved.id: target}


def homes(folder):
    return sorted((sample_id(str(path)), path.parent.name) for path in folder.glob("*/*"))


def expected_homes(project):
    return sorted((each.id, folder_name(each.label)) for each in project.answers())


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_exported_folders_follow_the_labels(export, ratta, project, by_an_earlier_release):
    folder = export("sorted")
    before = homes(folder)
    if by_an_earlier_release:
        (folder / RECORD).unlink()
    project.label({each.id: "none of these" for each in guesses(project)[:3]})
    project.rename_class("blue", "navy")
    said = ratta("project", "export", project.path, "-o", folder).err
    assert homes(folder) == expected_homes(project)
    assert f"Moved {len(set(before) - set(homes(folder)))} images" in said
    assert project.label(folder) is None


def test_an_export_waits_for_the_corrections_in_its_folders(export, project):
    folder = export("sorted")
    copy = next((folder / "blue").iterdir())
    copy.rename(folder / "none of these/mine.png")
    before = contents(folder)
    assert "1 image moved by hand" in export("sorted", code=2)
    assert contents(folder) == before
    project.label(folder)
    assert homes(export("sorted")) == expected_homes(project)
    (folder / "blue/notes.txt").write_text("mine")
    assert "would not put there" in export("sorted", code=2)


def test_the_copy_of_a_missing_image_stays_and_is_no_correction(export, project, photos, tmp_path):
    folder = export("sorted")
    project.label({photos / "002.png": "none of these"})
    aside = (photos / "002.png").rename(tmp_path / "aside")
    try:
        assert "002.png: it is not a file" in export("sorted", code=1)
    finally:
        aside.rename(photos / "002.png")
    assert [path.parent.name for path in folder.glob("*/002.png")] == ["blue"]
    assert project.label(folder) is None


@pytest.mark.parametrize("name", ["answers.csv", "answers.jsonl", "answers.xlsx", "sorted"])
def test_the_answers_of_classify_are_no_labels_until_confirmed(ratta, project, tmp_path, name):
    known = by_person(project)
    image = guesses(project)[0]
    flag = "-o" if "." in name else "--sort-into"
    ratta("classify", image.image, "--project", project.path, flag, tmp_path / name)
    result = ratta("project", "label", project.path, tmp_path / name)
    assert (result.code, "the model's own answer" in result.err, by_person(project)) == (0, True, known)
    plan = plan_import(project.ledger, project.index, project.images(), tmp_path / name, ImportOptions(True))
    assert [each.id for each in plan.labels] == [image.id]


def test_datasets_loads_the_image_folder(export, project, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    export("set", "huggingface")
    project.label({guesses(project)[0].id: "none of these"})
    folder = export("set", "huggingface")
    loaded = datasets.load_dataset("imagefolder", data_dir=str(folder), cache_dir=str(tmp_path / "cache"))
    assert list(loaded) == ["train"]
    assert {row["id"]: (row["label"], row["by"]) for row in loaded["train"]} == labels_of(project)
    assert all(row["image"].width for row in loaded["train"])
    assert "name a new folder" in export("set", "fiftyone", code=2)


def test_a_changed_image_is_passed_over(export, photos, tmp_path):
    photo = photos / "000.png"
    before = photo.read_bytes()
    tiny.picture("red", 99).save(photo)
    try:
        assert "000.png: the file has changed" in export("set", "fiftyone", code=1)
    finally:
        photo.write_bytes(before)
    labels = json.loads((tmp_path / "set/labels.json").read_text())["labels"]
    assert set(labels) == {path.stem for path in (tmp_path / "set/data").iterdir()}
    assert len(labels) == 11


def test_label_studio_tasks_lead_to_the_images(export, project, photos):
    tasks = json.loads((export("studio", "label-studio") / "tasks.json").read_text())
    for task, answer in zip(tasks, project.answers(), strict=True):
        (path,) = parse_qs(urlsplit(task["data"]["image"]).query, errors="surrogateescape")["d"]
        assert photos.parent / path == Path(answer.image)
        (given,) = task["annotations" if answer.by == "person" else "predictions"]
        assert given["result"][0]["value"]["choices"] == [answer.label]
    assert project.label(export("mine.json", "label-studio")) is None


def test_only_annotations_come_back_from_label_studio(export, ratta, project):
    def label():
        path.write_text(json.dumps([task | {"id": 100 + at} for at, task in enumerate(tasks)]))
        return ratta("project", "label", project.path, path)

    path = export("tasks.json", "label-studio")
    known = by_person(project)
    tasks = [task for task in json.loads(path.read_text()) if task["predictions"]]
    ids = [task["data"]["ratta_id"] for task in tasks]
    tasks[0]["annotations"] = [annotation("blue", was_cancelled=True)]
    tasks[1]["annotations"] = [annotation("blue"), annotation(FORMULA)]
    tasks[2]["annotations"] = [annotation("pink")]
    tasks[2]["data"] = {"photo": tasks[2]["data"]["image"]}
    refusal = label().err
    assert "task 101 gives" in refusal and "task 102: 'pink'" in refusal
    tasks[1]["annotations"][1]["ground_truth"] = True
    tasks[2]["annotations"] = [annotation(ACCENTED), annotation(ACCENTED)]
    assert "4 tasks" in label().err
    assert by_person(project) == known | {ids[1]: FORMULA, ids[2]: ACCENTED}
    for broken in ("blue", [None], [{"result": [{"type": "choices", "value": {"choices": "blue"}}]}]):
        tasks[3]["annotations"] = broken
        assert "task 103 is not as Label Studio exports it" in label().err


def test_label_studios_csv_comes_back(project, tmp_path):
    with (tmp_path / "export.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["annotation_id", "annotator", "choice", "id", "image"],
                [1, 1, "blue", 1, "/data/upload/3/0a1b2c3d-001.png"],
                [2, 1, "none of these", 2, "/data/local-files/?d=photos/may/%3Dcmd%20%231%20100%25%2B.png"],
            ]
        )
    project.label(tmp_path / "export.csv")
    labels = {Path(each.image).name: each.label for each in project.answers() if each.by == "person"}
    assert (labels["001.png"], labels[ODD_FILES[0]]) == ("blue", "none of these")


def test_side_cars_keep_all_but_rattas_earlier_keywords(export, project, photos):
    side_car = photos / "002.xmp"
    side_car.write_text(LIGHTROOM)
    for label in ("blue", FORMULA, ACCENTED):
        project.label({photos / "002.png": label})
        export(photos, "xmp")
        assert sorted(keywords(side_car)) == sorted({"été", "blue", label, "ratta: by person"})
    hierarchy = keywords(side_car, ".//{*}hierarchicalSubject//{*}li")
    assert sorted(hierarchy) == ["ratta: by person", "seasons|été", ACCENTED]
    assert sorted(ElementTree.parse(side_car).find(".//{*}Description").attrib.values()) == ["", "4", "a\nb"]
    assert all(part in side_car.read_text() for part in ("<!-- mine -->", "<?xpacket end", "xmp:Rating"))
    assert not (photos / "002.png.xmp").exists()
    for answer in guesses(project):
        assert sorted(keywords(answer.image + ".xmp")) == sorted([answer.label, "ratta: by model"])
    written = side_car.stat().st_ino
    export(photos, "xmp")
    assert side_car.stat().st_ino == written
    assert "only some of the images" in export(photos / "may", "xmp", code=2)


def test_another_folder_mirrors_the_archive_and_bad_side_cars_are_named(export, photos, tmp_path):
    bad = {
        "001.png.xmp": LIGHTROOM[:300],
        "003.xmp": "<html/>",
        "004.png.XMP": '<!DOCTYPE a [<!ENTITY b "c">]>' + LIGHTROOM.split("\n", 1)[1],
    }
    good = {"may/000.png.xmp": LIGHTROOM, "005.xmp": LIGHTROOM, "005.cr2": "raw"}
    for name, text in (bad | good).items():
        (photos / name).write_text(text)
    before = contents(photos)
    faults = export("mirror", "xmp", code=1)
    assert all(f"{name} was left as it is" in faults for name in bad)
    assert contents(photos) == before
    assert len(contents(tmp_path / "mirror")) == 9
    assert "été" in keywords(tmp_path / "mirror/may/000.png.xmp")
    assert "été" not in keywords(tmp_path / "mirror/005.png.xmp")


def test_the_exported_classifier_gives_the_projects_answers(export, ratta, project):
    file = export("p.classifier")
    expected = guesses(project)
    result = ratta("classify", *(each.image for each in expected), "--classifier", file, "--format", "jsonl")
    labels = [json.loads(line)["label"] or "none of these" for line in result.out.splitlines()]
    assert labels == [each.label for each in expected]
