import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratta import Classifier, UsageError
from ratta._inputs.classes.names import name_key
from ratta._inputs.classes.prompts import fill
from ratta._inputs.classes.reader import read_classes

NAMES = ("café, small", "a/b {x}", "snow_leopard")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffcafé, small\r\n\r\n  a/b {x} \r\nsnow_leopard\r\n"),
        ("a.csv", 'Name\n"café, small"\na/b {x}\nsnow_leopard\n'),
        ("a.csv", "\ufeffid;Class name\r\n1;café, small\r\n2;a/b {x}\r\n3;snow_leopard\r\n;\r\n"),
        ("a.csv", '0,"café, small"\n1,a/b {x}\n2,snow_leopard'),
        ("a.tsv", "label\tnotes\ncafé, small\tx\na/b {x}\t\nsnow_leopard\ty\n"),
        ("a.json", json.dumps(NAMES)),
        ("a.json", "\ufeff" + json.dumps({name: [] for name in NAMES})),
    ],
)
def test_files_as_people_save_them(name, content, tmp_path):
    (tmp_path / name).write_bytes(content.encode())
    assert read_classes(tmp_path / name).names == NAMES


def test_inline_names():
    assert read_classes(' cat, dog ,"a, b",').names == ("cat", "dog", "a, b")


def test_descriptions_from_csv(tmp_path):
    (tmp_path / "a.csv").write_text("class,description\ncat,purrs\ndog,barks\ncat,has whiskers\n")
    assert read_classes(tmp_path / "a.csv").descriptions == (("purrs", "has whiskers"), ("barks",))


def test_a_repeated_name_is_one_class_but_in_a_benchmark(tmp_path, caplog):
    (tmp_path / "a.json").write_text('{"missile": ["one"], "cat": [], "missile": ["two"]}')
    assert read_classes(tmp_path / "a.json").descriptions == (("one", "two"), ())
    assert "repeats 'missile'" in caplog.text
    assert read_classes(tmp_path / "a.json", keep_repeats=True).descriptions == (("one",), (), ("two",))


def test_a_name_typed_several_ways_is_one_class_with_all_its_descriptions(siglip, photos, tmp_path, caplog):
    (tmp_path / "a.csv").write_text("class,description\nRobin,sings\nWren,hides\nrobin,hops\nrobin.,nests\n")
    merged = {"Robin": ["sings", "hops", "nests"], "Wren": ["hides"]}
    ours = Classifier(tmp_path / "a.csv", model=siglip, method="text", backend="torch")
    expected = Classifier(merged, model=siglip, method="text", backend="torch")
    assert ours.predict(photos[0]) == expected.predict(photos[0])
    assert "repeats" not in caplog.text


@pytest.mark.parametrize("slip", ["robin", "Robin."])
def test_a_plain_list_that_repeats_a_name_is_pointed_out(slip, tmp_path, caplog):
    (tmp_path / "a.csv").write_text(f"class\nRobin\nWren\n{slip}\n")
    assert read_classes(tmp_path / "a.csv").names == ("Robin", "Wren")
    assert "repeats 'Robin'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b" \n", "empty"),
        ("a.json", b"{}", "empty"),
        ("a.json", b'{"cat": [', "not valid JSON"),
        ("a.json", b'{"cat": [1]}', "list of texts"),
        ("a.json", b"3", "must hold"),
        ("a.csv", b'name\n"cat\ndog\n', "never closed"),
        ("a.txt", "café".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_files(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        Classifier(tmp_path / name)


@pytest.mark.parametrize("limit", ["RATTA_MAX_CLASSES", "RATTA_MAX_DESCRIPTIONS"])
def test_limits(limit, monkeypatch):
    monkeypatch.setenv(limit, "1")
    with pytest.raises(UsageError, match=limit):
        Classifier({"cat": ["a"], "dog": ["b"]})


names = st.lists(st.text('abé,;"/{}_', min_size=1, max_size=8), min_size=1, max_size=6, unique_by=name_key)


@given(names, st.sampled_from(",;\t"))
def test_any_names_survive_a_spreadsheet(tmp_path_factory, names, separator):
    path = tmp_path_factory.mktemp("sheet") / "a.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "name"), *enumerate(names)])
    assert read_classes(path).names == tuple(names)


def test_filling_leaves_other_braces_alone():
    assert fill("a {kind} of {}.", "snow_leopard {0}") == "a {kind} of snow leopard {0}."


def test_rows_of_one_name_are_one_class_however_its_accent_is_stored(tmp_path):
    path = tmp_path / "classes.csv"
    path.write_text("name,description\ncaf\u00e9,One.\ncafe\u0301,Two.\n", encoding="utf-8")
    assert read_classes(path).descriptions == (("One.", "Two."),)
