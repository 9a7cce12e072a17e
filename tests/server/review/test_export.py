"""The Export view of `ratta review`, in Chromium against a real server."""

import csv
import shlex
import threading
import time
from pathlib import Path

import tiny
from playwright.sync_api import expect
from reviewing import button, saved, serving

from ratta import Index
from ratta._inputs.files.folders import ImageFiles
from ratta._project.exports.formats import FORMATS


def start(server, kind, **body):
    return server.post("export", kind=kind, **body)


def finished(server):
    while (job := server.client.get("/api/export").json())["running"]:
        time.sleep(0.02)
    return job


def upload(page, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("A file of labels").set_input_files(file)
    page.get_by_role("button", name="Import", exact=True).press("Enter")


def test_a_csv_is_downloaded_corrected_and_brought_back(tmp_path, index, pile, page):
    with serving(tmp_path, index) as server:
        page.goto(server.url + "#export")
        expect(page.locator(".format h3")).to_have_text([each.title for each in FORMATS.values()])
        expect(page.locator(".top")).to_contain_text(f"{len(pile)} images")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV", exact=True).press("Enter")
        assert download.value.suggested_filename == "colours-export.csv"
        rows = list(csv.reader(Path(download.value.path()).read_text().splitlines()))
        assert len(rows) == 1 + len(pile)

        rows[2][2] = "purple"
        upload(page, "<b>mine.csv", "\n".join(map(",".join, rows)))
        expect(page.get_by_role("alert")).to_contain_text(
            "imported: <b>mine.csv: row 3: 'purple' matches no class"
        )
        rows[2][2] = rows[3][2] = "none of these"
        edited, disputed, corrected = (Path(row[0]) for row in rows[2:5])
        server.project.rename_class(rows[1][2], "renamed")
        server.project.label({disputed: "renamed", corrected: "none of these"})
        before = server.labels()
        upload(page, "mine.csv", "\n".join(map(",".join, rows)))
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("It has 1 new label")
        expect(dialog).to_contain_text(
            f"{disputed.name} is none of these in the file, and renamed in the project"
        )
        assert server.labels() == before
        server.project.skip(pile[-1])
        button(page, "Store 1 label").click()
        expect(dialog).to_contain_text("this is a new preview")
        page.get_by_label("Use the file's").check()
        button(page, "Store 2 labels").click()
        expect(page.get_by_text("From mine.csv: labelled 2 images")).to_be_visible()
        assert server.labels() == {each.name: "none of these" for each in (edited, disputed, corrected)}
        button(page, "Undo").click()
        saved(page)
        assert server.labels() == before


def test_folders_stay_out_of_the_archive_and_side_cars_need_consent(tmp_path, siglip, page, ratta):
    archive = tmp_path / "it's $mine"
    photos = tiny.write_pictures(archive, 4)
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    index.add(photos)
    with serving(archive, index) as server:
        photos.pop().unlink()
        page.goto(server.url + "#export")
        page.get_by_role("button", name="Write Class folders").click()
        expect(page.get_by_text("1 image could not be exported")).to_be_visible()
        first = Path(page.locator(".job code").inner_text())
        assert len(list(first.rglob("*.png"))) == len(photos)
        assert list(ImageFiles([archive])) == list(map(str, photos))
        start(server, "folders")
        assert Path(finished(server)["output"]) == first

        assert start(server, "xmp").status_code == 400
        page.get_by_role("button", name="Write XMP").click()
        expect(page.get_by_role("dialog")).to_contain_text(str(archive))
        assert not list(archive.glob("*.xmp"))
        page.get_by_role("button", name="Write side-cars").click()
        expect(page.locator(".job")).to_contain_text("XMP side-cars: done")
        assert len(list(archive.glob("*.xmp"))) == len(photos)

        page.get_by_label("Format").select_option("csv")
        expect(page.locator(".command")).to_contain_text("--format csv")
        assert ratta(*shlex.split(page.locator(".command").inner_text())[1:]).code == 0
        assert (archive / "colours-export.csv").is_file()


def test_one_export_runs_at_a_time_and_its_failure_is_told(tmp_path, index, page, monkeypatch):
    release = threading.Event()

    def fill_the_disk(export):
        release.wait(30)
        raise OSError("No space left on device")

    monkeypatch.setattr("ratta._project.exports.rows.to_csv", fill_the_disk)
    with serving(tmp_path, index) as server:
        assert start(server, "../x").status_code == 400
        assert start(server, "csv").is_success
        assert start(server, "jsonl").status_code == 409
        page.goto(server.url + "#export")
        expect(page.locator(".job")).to_contain_text("Exporting: CSV")
        release.set()
        expect(page.get_by_role("alert")).to_contain_text("No space left")
        assert server.client.get("/api/export/1/file").status_code == 404
        start(server, "xlsx")
        assert server.client.get(f"/api/export/{finished(server)['number']}/file").content.startswith(b"PK")
