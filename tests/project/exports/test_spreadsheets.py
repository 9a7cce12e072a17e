"""Exports for Excel, and workbooks that come back as labels."""

import codecs
import io
from pathlib import Path

import openpyxl
import pytest
from project.exports.odd_names import by_person, labels_of

from ratta._project.exports.formats import write_questions
from ratta._project.questions import Question


def test_a_csv_tells_excel_that_it_is_utf8(export, ratta, project):
    assert export("out.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"image,")
    assert project.label(export("out.csv")) is None


def test_the_csv_for_excel_is_utf8_whatever_the_terminal_is(export, project, monkeypatch):
    assert export("excel.csv", "csv-excel").read_bytes() == export("out.csv").read_bytes()
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n", write_through=True)
    write_questions(terminal, "csv-excel", [Question("绿.png", "1", "é", 0.5, "")])
    expected = "image,id,label,model_label,score,reason,purpose\r\n绿.png,1,,é,0.5,,teach\r\n"
    assert terminal.buffer.getvalue() == expected.encode("utf-8-sig")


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
