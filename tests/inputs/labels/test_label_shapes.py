"""Label files and caption lists as people and other tools really write them."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from ratta import UsageError
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.labelled import read_labelled
from ratta._workflows.harvest.lists import read_list

PAIRS = [("a.png", "cat"), ("b.png", "dog")]
OWN = "image,label,score,initial_label,initial_score,error,time,page,x,y,width,height,frames,by"


@pytest.fixture
def read(tmp_path):
    for name in ("a.png", "b.png", "clip.mp4"):
        (tmp_path / name).touch()

    def read(content, name="labels.csv", classes=None):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if name.endswith(".xlsx"):
            book = Workbook()
            for row in csv.reader(content.splitlines()):
                book.active.append([float(cell) if cell[:1].isdigit() else cell or None for cell in row])
            book.save(path)
        else:
            path.write_bytes(content.encode())
        found = read_labelled(path, classes and read_classes(classes))
        names = found.classes.names
        return [(str(Path(item.path).relative_to(tmp_path)), names[item.label]) for item in found.items]

    return read


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
@pytest.mark.parametrize(
    "content",
    [
        "img,label\na.png,cat\nb.png,dog\n",
        "image_id,label\na.png,cat\nb.png,dog\n",
        "Foto,Art\na.png,cat\nb.png,dog\n",
        "Survey,\n,\nArt,Foto\ncat,a.png\ndog,b.png\n",
        "# Exported today\nFoto,Art\na.png,cat\nb.png,dog\n",
        "id,photo,species\n1,a.png,cat\n2,b.png,dog\n",
        "name,class\na.png,cat\nb.png,dog\n",
        "image,Animal\na.png,cat\nb.png,dog\n",
        "cat,a.png\ndog,b.png\n",
        "image,label,,\na.png,cat,,\nb.png,dog,,\n,,,\n",
        "image,label,time,width,frames\na.png,cat,noon,640,1\nb.png,dog,7,480,\n",
    ],
)
def test_headers(content, name, read):
    assert read(content, name) == PAIRS


def test_csv_as_excel_saves_it(read):
    assert read("\ufeffsep=;\r\nImage;Label;\r\na.png;cat;\r\nb.png;dog;\r\n;;\r\n") == PAIRS


def test_a_first_image_with_no_suffix_is_no_header(read):
    assert read("scan,cat\nb.png,dog\n", classes="cat,dog") == [("scan", "cat"), PAIRS[1]]


@pytest.mark.parametrize("name", ["x.csv", "x.xlsx", "below/x.csv", "x.out"])
def test_the_rows_of_parts(name, read):
    rows = [
        "clip.mp4,cat,1,cat,1,,0,,,,,,,person",
        "clip.mp4,dog,1,cat,1,,2.5,,0,8,16,32,,person",
        "clip.mp4,cat,1,cat,1,,,,,,,,2,person",
        "a.png,dog,1,cat,1,,,3,,,,,,person",
        "b.png,dog,1,cat,1,,,,,,,,,person",
    ]
    assert read("\ufeff" * (name != "x.xlsx") + "\n".join([OWN, *rows]), name) == [
        ("clip.mp4#t=0", "cat"),
        ("clip.mp4#t=2.5&xywh=0,8,16,32", "dog"),
        ("a.png#page=3", "dog"),
        ("b.png", "dog"),
    ]


def test_parts_with_a_decimal_comma_and_in_json(read):
    wanted = [("clip.mp4#t=2.5&xywh=0,8,16,32", "dog")]
    assert read(OWN.replace(",", ";") + "\nclip.mp4;dog;0,9;cat;0,9;;2,5;;0;8;16;32;;person\n") == wanted
    answer = {"image": "clip.mp4", "label": "dog", "initial": {"label": "cat"}, "by": "person"}
    frame = answer | {"time": 2.5, "region": {"x": 0, "y": 8, "width": 16, "height": 32}}
    assert read("\n".join(map(json.dumps, [frame, answer | {"frames": 1}])), "x.jsonl") == wanted


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("image,label\na.png,cat,dog\n", "x.csv", "row 2 is wider than the header"),
        ("Foto,Art,Ort\na.png,cat,here\n", "x.csv", 'a "label" column'),
        (f"{OWN}\na.png,cat,1,cat,1,,,,0,0,5,,\n", "x.csv", "row 2 needs all of x"),
        (f"{OWN}\na.png,cat,1,cat,1,,nan,,,,,,\n", "x.csv", "row 2: time must be a number"),
        ("", "x.ods", "save it as .xlsx"),
    ],
)
def test_what_is_unclear_is_refused(content, name, cause, read):
    with pytest.raises(UsageError, match=cause):
        read(content, name)


def listed(path):
    blocks = read_list(str(path))
    return [(text, *block.cells(row)) for block in blocks for row, text in enumerate(block.captions)]


@pytest.mark.parametrize("header", ["url\tcaption\n", ""])
def test_quotation_marks_in_conceptual_captions_are_text(header, tmp_path):
    captions = ['"Open', "plain", '"Hope" by Watts', 'a 5" nail', '"Whole"', 'shut"']
    rows = [(caption, f"http://a/{at}", False) for at, caption in enumerate(captions)]
    (tmp_path / "a.tsv").write_text(header + "".join(f"{url}\t{caption}\n" for caption, url, _ in rows))
    assert listed(tmp_path / "a.tsv") == rows


@pytest.mark.parametrize("line", ['"red"\t"{}"', 'red\t"{}"', '"{}","red"', '"red";"{}";;'])
def test_a_quoted_list_with_no_header(line, tmp_path):
    (tmp_path / "a.csv").write_text(line.format("http://a/1") + "\r\n")
    assert listed(tmp_path / "a.csv") == [("red", "http://a/1", False)]


@pytest.mark.parametrize("separator", ",\t")
def test_a_wide_row_keeps_its_flag(separator, tmp_path, caplog):
    rows = [
        "url,caption,NSFW",
        "http://a/1,red,open,NSFW",
        "http://a/2,blue,0.1,,",
        "http://a/3,pink,0.9,0.1",
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows).replace(",", separator))
    wanted = [(f"red{separator} open", "http://a/1", True), ("blue", "http://a/2", False)]
    assert listed(tmp_path / "a.csv") == wanted
    assert "Passed over 1 row" in caplog.text


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text('a",\t\n', min_size=1, max_size=6), min_size=1, max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(3)),
)
def test_any_captions_survive_a_writer_that_quotes(tmp_path_factory, captions, quoting, order):
    path = tmp_path_factory.mktemp("list") / "a.tsv"
    rows = [(caption, f"http://a/{at}", at % 2 == 1) for at, caption in enumerate(captions)]
    with path.open("w", newline="") as file:
        table = [[row[at] for at in order] for row in [("caption", "url", "nsfw"), *rows]]
        csv.writer(file, delimiter="\t", quoting=quoting).writerows(table)
    assert listed(path) == rows
