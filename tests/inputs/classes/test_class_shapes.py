"""Class lists as people and other tools really write them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from ratta import UsageError
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.labelled import label_meanings

NAMES = ("cat", "dog", "red fox")
WORDS = st.text("abcé", min_size=1, max_size=4)
BY_ID = {"2": "red fox", "0": "cat", "1": "dog"}


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_bytes(text.encode())
        return read_classes(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "content",
    [
        BY_ID,
        {"1": "cat", "10": "red fox", "9": "dog"},
        {"dog": 1, "cat": 0, "red fox": 2},
        {"architectures": ["ViT"], "model_type": "vit", "id2label": BY_ID, "label2id": {"cat": 0}},
        {"classes": NAMES},
        {"name": "pets", "version": 2, "class_names": NAMES},
        {"nc": 3, "names": BY_ID},
        {"labels": NAMES},
        {"images": [{"id": 1}], "categories": [{"id": 7, "name": name} for name in NAMES]},
        [{"label": name} for name in NAMES],
        {key: [f"n0000000{key}", name] for key, name in BY_ID.items()},
    ],
)
def test_json_of_other_tools(content, read):
    classes = read("a.json", content)
    assert classes.names == NAMES
    assert not any(classes.descriptions)


def test_a_models_own_mapping():
    assert read_classes({1: "dog", 0: "cat", 2: "red fox"}).names == NAMES


@pytest.mark.parametrize(
    "content",
    [
        {"0": ["a ring"], "1": ["a stroke"]},
        {"labels": ["sticky", "paper"], "boxes": ["cardboard"]},
        {"_meta": {"format_version": 1}, "classes": ["pupils", "desks"]},
    ],
)
def test_descriptions_are_not_taken_for_names(content, read):
    assert read("a.json", content).names == tuple(key for key in content if key != "_meta")


@pytest.mark.parametrize("suffix", [".txt", ".csv"])
@pytest.mark.parametrize(
    "content",
    [
        "cat;dog;red fox\n",
        "cat\tdog\tred fox",
        "1. cat\n2. dog\n3. red fox\n",
        "1) cat\n2) dog\n3) red fox\n",
        "1.cat\n2.dog\n10.red fox\n",
        "0 cat\n1 dog\n2 red fox\n",
        "0: cat\n1: dog\n2: red fox\n",
        "1 - cat\n2 - dog\n3 - red fox\n",
        "1\tcat\n2\tdog\n3\tred fox\n",
        "- cat\n- dog\n- red fox\n",
        "# Pets\n\n* **cat**\n* **dog**\n\nWild ones:\n* red fox\n",
        "My pets\n• cat\n• dog\n• red fox\n",
        '"cat",\n"dog",\n"red fox"\n',
        "Animal\ncat\ndog\nred fox\n",
        "Bird name\ncat\ndog\nred fox\n",
        "name\n1. cat\n2. dog\n3. red fox\n",
        "\ufeffsep=;\r\nname;\r\ncat;\r\ndog;\r\nred fox;\r\n;\r\n",
        "No\tBird name\n1\tcat\n2\tdog\n3\tred fox\n",
    ],
)
def test_lists(content, suffix, read):
    assert read("a" + suffix, content).names == NAMES


@pytest.mark.parametrize(
    "text",
    ["cat;dog;red fox", "cat\uff0cdog\uff0cred fox", "1. cat, 2. dog, 3. red fox", "cat, dog, red fox;"],
)
def test_inline(text):
    assert read_classes(text).names == NAMES


@pytest.mark.parametrize("suffix", [".txt", ".csv"])
@pytest.mark.parametrize(
    "names",
    [
        ("1 euro", "2 euros", "5 euros"),
        ("1 star", "2 stars", "3 stars"),
        ("1 euro", "2 pounds"),
        ("7up", "3D printer", "4x4"),
        ("0", "1", "2"),
        ("1.5 mm", "2.5 mm"),
        ("0 - 10 cm", "10 - 20 cm"),
        ("1-propanol", "2-butanol"),
        ("1. Klasse", "2. Klasse"),
        ("1. FC Köln", "Mainz", "Bremen"),
        ("-green", "+red"),
        ("Animal", "Person", "Vehicle"),
        ("First name", "Last name", "Date"),
    ],
)
def test_names_that_only_look_marked(names, suffix, read):
    assert read("a" + suffix, "\n".join(names)).names == names


@pytest.mark.parametrize(
    ("name", "content", "doubt"),
    [
        ("a.csv", "Animal\nCat\nDog\n", "took 'Animal' for a class. If it is a header"),
        ("a.csv", "Tier\nkatze\nhund\n", "took 'Tier' for a class"),
        ("a.csv", "Animal\ncat\ndog\n", "took 'Animal' for a header"),
        ("a.txt", "1. cat\ndog\n3. fox\n", "only some names"),
        ("a.txt", "1 cat\n2 dog\n", "keeps its number"),
        ("a.json", {"pets": ["cat", "dog"]}, 'call the key "classes"'),
        ("a.json", {"10": "a red note", "20": "a blue note"}, "took the numbers for class names"),
        ("a.csv", "name,looks\ncat,small and furry\n", "did not read column 'looks'"),
    ],
)
def test_a_doubt_is_told(name, content, doubt, read, caplog):
    read(name, content)
    assert doubt in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "tench, Tinca; goldfish, Carassius", "both commas and semicolons"),
        ("a.txt", "['cat', 'dog']", "not valid JSON"),
        ("a.csv", "name,description\ncat,small, furry\n", "row 2 is wider than the header"),
        ("a.csv", "name,description\ncat,purrs\n,barks\n", "row 3 has no name"),
        ("a.csv", "Tier,Farbe,desc\ncat,red,purrs\n", 'call the right one "name"'),
        ("a.json", {"id2label": {"0": "LABEL_0", "1": "LABEL_1"}}, "only placeholders"),
        ("a.json", {"model_type": "clip", "width": 3}, 'no "id2label"'),
        ("a.json", {"0": "cat", "1": None}, "class 2 has no name"),
        ("a.json", {"id2label": {"0": "cat", "note": "x"}}, "must be a whole number"),
        ("a.xls", "x", "save it as"),
        ("a.xlsx", "x", "save it as an .xlsx"),
    ],
)
def test_what_is_unclear_is_refused(name, content, cause, read):
    with pytest.raises(UsageError, match=cause):
        read(name, content)


@pytest.mark.parametrize(
    "header", ["name,description 1,Description_2", "Animal,desc,desc2", "Bird name,Short description,"]
)
def test_every_column_of_descriptions(header, read, caplog):
    classes = read("a.csv", f"{header}\ncat,purrs,naps\ndog,barks,\n")
    assert (classes.names, classes.descriptions) == (("cat", "dog"), (("purrs", "naps"), ("barks",)))
    assert not caplog.text


def test_a_title_above_an_unknown_header(read):
    assert read("a.csv", "Survey\n\nBird name\ncat\ndog\nred fox\n").names == NAMES


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("List")
    for row in [["My classes"], [], ["No", "Name", "Desc"], [1, " cat", "purrs", "naps"], [2, 747], []]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    classes = read_classes(str(tmp_path / "a.xlsx"))
    assert (classes.names, classes.descriptions) == (("cat", "747"), (("purrs", "naps"), ()))


def test_numbered_folders_match_the_list_that_names_them(read):
    folders = ["001.Black_tern", "002.Wren"]
    names = read("a.txt", "\n".join(folders)).names
    assert label_meanings(folders, names, as_folders=True) == {"001.Black_tern": 0, "002.Wren": 1}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(
        st.builds(str.__add__, WORDS, st.sampled_from(["", " 1", " 20", " b3"])), min_size=3, unique=True
    ),
    st.sampled_from(["{}. ", "{}) ", "({}) ", "{} ", "{}: ", "- ", "• ", ""]),
    st.integers(0, 1),
)
def test_any_marks_come_off(tmp_path_factory, names, mark, start):
    path = tmp_path_factory.mktemp("list") / "a.txt"
    path.write_text("\n".join(mark.format(at) + name for at, name in enumerate(names, start)), "utf-8")
    assert read_classes(path).names == tuple(names)
