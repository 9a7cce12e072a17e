import codecs
import csv
import http.server
import json
import os
import subprocess
import sys
import threading

import openpyxl
import pytest
import tiny

from ratta._outputs.formats import write_records


@pytest.fixture
def classify(ratta, index, class_file):
    return lambda *arguments: ratta("classify", "--classes", class_file, "--index", index.path, *arguments)


def test_jsonl(classify, photos):
    photos[2].write_bytes(b"")
    run = classify(photos[0].parent, "--format", "jsonl", "--top-k", 2, "--method", "ratta")
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert run.code == 1
    assert [line["image"] for line in lines] == list(map(str, photos))
    assert lines[2] == {"image": str(photos[2]), "error": "the file is empty"}
    first = lines[0]
    assert list(first) == ["image", "label", "score", "top", "initial", "evidence", "unfamiliar"]
    assert first["top"][0] == {"label": first["label"], "score": first["score"]}
    assert len(first["top"]) == 2
    assert list(first["evidence"][0]) == ["label", "descriptions", "images", "before", "after"]
    assert list(first["evidence"][0]["images"][0]) == ["id", "source", "score"]


def test_names_stay_text(classify, photos, tmp_path):
    odd = photos[0].rename(photos[0].with_name(os.fsdecode(b"\xff\x1b[2J.png")))
    assert classify(odd, "--classes", "=1+1,@x", "-o", tmp_path / "out.csv").code == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(errors="surrogateescape").splitlines())
    assert {row["label"], row["label_2"]} == {"'=1+1", "'@x"}
    assert row["image"] == str(odd)
    assert json.loads(classify(odd, "--format", "jsonl").out)["image"] == str(odd)
    table = classify(odd, "--classes", "[bold]\x1b[31m").out
    assert "\x1b" not in table
    assert r"[bold]\x1b[31m" in table


def test_a_workbook_has_the_rows_of_the_csv_and_reads_back(classify, photos, tmp_path):
    photos[2].write_bytes(b"")
    common = [photos[0].parent, "--classes", "=1+1,007,绿 é", "-o"]
    classify(*common, tmp_path / "out.XLSX")
    classify(*common, tmp_path / "plain.csv")
    classify(*common, tmp_path / "excel.csv", "--format", "csv-excel")
    assert (tmp_path / "excel.csv").read_bytes() == codecs.BOM_UTF8 + (tmp_path / "plain.csv").read_bytes()
    rows = csv.reader((tmp_path / "plain.csv").read_text(encoding="utf-8").splitlines())
    sheet = openpyxl.load_workbook(tmp_path / "out.XLSX").active
    for cells, row in zip(sheet.values, rows, strict=True):
        for cell, text in zip(cells, row, strict=True):
            cell = str(cell) if isinstance(cell, bool) else cell
            assert cell == (float(text) if isinstance(cell, int | float) else text.removeprefix("'") or None)
    assert {sheet[place].data_type for place in ("B2", "G2", "I2")} == {"s"}
    assert classify(photos[0], *common[1:3], "--examples", tmp_path / "out.XLSX").code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "-o out.xls",
        "-o out.ODS",
        "-o out.parquet --format csv",
        "-o out.xlsx --format csv",
        "-o out.csv --format xlsx",
        "--format xlsx",
        "--report out.pdf",
    ],
)
def test_a_name_that_promises_another_format_is_refused(classify, photos, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    run = classify(photos[0], *arguments.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert os.listdir() == ["photos"]


def test_records_go_on_in_a_second_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr("ratta._outputs.spreadsheet.MOST_ROWS", 2)
    write_records(tmp_path / "out.xlsx", ({"image": f"={at}", "score": at / 4} for at in range(3)))
    sheets = [list(sheet.values) for sheet in openpyxl.load_workbook(tmp_path / "out.xlsx")]
    assert sheets == [[("image", "score"), ("=0", 0), ("=1", 0.25)], [("image", "score"), ("=2", 0.5)]]


@pytest.mark.parametrize("flags", [[], ["--link"]])
def test_sorting_never_moves_or_overwrites(classify, photos, flags):
    folder = photos[0].parent
    (folder / "sorted/_._x").mkdir(parents=True)
    theirs = folder / "sorted/_._x/100.png"
    theirs.write_text("the user's own")
    for _ in range(2):
        assert classify(folder, "--classes", '"../x"', "--sort-into", folder / "sorted", *flags).code == 0
    assert sorted(os.listdir(theirs.parent)) == ["100 (2).png", *(photo.name for photo in photos)]
    assert theirs.read_text() == "the user's own"
    assert theirs.with_name("100 (2).png").read_bytes() == photos[0].read_bytes()
    assert theirs.with_name("101.png").is_symlink() == bool(flags)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("nowhere", 2, "no such file or folder: nowhere"),
        ("photos --classes none.txt", 2, "no such class file"),
        ("photos --classes empty.txt", 2, "empty.txt is empty"),
        ("photos --classes bad.json", 2, "not valid JSON"),
        ("photos --index nowhere", 2, "no such index"),
        ("photos --model CLIP", 2, "was built with"),
        ("photos --model ./nowhere", 2, "no such model folder"),
        ("photos --template photo", 2, "needs {}"),
        ("photos --method best", 2, "unknown method"),
        ("photos --percentile 75", 2, "percentile must be"),
        ("photos --report photos/100.png", 2, "will not be overwritten"),
        ("photos --report empty.txt/report.html", 2, "cannot write"),
    ],
)
def test_bad_calls_give_one_line_and_keep_the_output(
    classify, photos, clip, tmp_path, monkeypatch, arguments, code, cause
):
    monkeypatch.chdir(tmp_path)
    for name, text in {"empty.txt": "", "bad.json": "{", "out.csv": "earlier"}.items():
        (tmp_path / name).write_text(text)
    run = classify(*arguments.replace("CLIP", str(clip)).split(), "-o", "out.csv")
    assert (run.code, run.err.count("\n")) == (code, 1)
    assert cause in run.err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_run_with_nothing_readable_keeps_the_output(classify, class_file, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    assert classify(class_file, "-o", tmp_path / "out.csv").code == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


class NoSuchModel(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize(
    ("online", "code", "cause"), [(True, 2, "unknown model"), (False, 1, "cannot be downloaded")]
)
def test_a_model_that_cannot_be_had(photos, tmp_path, online, code, cause):
    with http.server.HTTPServer(("127.0.0.1", 0), NoSuchModel) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hub")}
        settings |= {"HF_HUB_OFFLINE": str(int(not online)), "NO_PROXY": "127.0.0.1"}
        command = [
            sys.executable,
            "-m",
            "ratta",
            "index",
            "add",
            tmp_path / "index",
            photos[0],
            "--model",
            "a/b",
        ]
        run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        hub.shutdown()
    assert (run.returncode, run.stderr.count("\n")) == (code, 1)
    assert cause in run.stderr
    assert not (tmp_path / "index").exists()


def test_the_report_in_a_browser(classify, page, tmp_path):
    photos = tiny.write_pictures(tmp_path / "photos", 200, start=100)
    photos[0].rename(photos[0].with_name("0<img src=x onerror=alert(1)>.png"))
    photos[1].write_text("broken")
    hostile = "</script><script>alert(1)</script>"
    (tmp_path / "classes.json").write_text(json.dumps({hostile: [f"<b>{hostile}"], "red": ["<b>red"]}))
    classify(
        tmp_path / "photos", "--classes", tmp_path / "classes.json", "--report", tmp_path / "report.html"
    )
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".card").count() == 200
    first = page.locator(".card").first
    assert "0<img src=x" in first.inner_text()
    assert f"<b>{hostile}" in first.text_content()
    assert "data:image/jpeg" in first.locator(".thumb").first.evaluate(
        "e => getComputedStyle(e).backgroundImage"
    )
    page.get_by_label("File").fill("101.png")
    assert page.locator(".card:visible h2").all_text_contents() == ["Not read"]
    page.get_by_label("File").fill("")
    page.get_by_label("Order").select_option("Least sure first")
    order = page.locator(".card").evaluate_all("cards => cards.map(card => Number(card.dataset.score))")
    assert order == sorted(order)


def test_heat_maps_go_into_a_folder_and_the_report(ratta, class_file, index, photos, tmp_path):
    common = ["classify", photos[0], "--classes", class_file, "--index", index.path, "--report"]
    assert ratta(*common, tmp_path / "plain.html").code == 0
    assert ratta(*common, tmp_path / "heat.html", "--heatmaps", tmp_path / "heat").code == 0
    assert [each.name for each in (tmp_path / "heat").iterdir()] == [f"{photos[0].name}.heat.jpg"]
    assert (tmp_path / "plain.html").read_text() != (tmp_path / "heat.html").read_text()
