"""Class lists that are trees."""

import json
import uuid

import pytest

from ratta import UsageError
from ratta._inputs.classes.folder_names import folder_name
from ratta._inputs.classes.reader import read_classes


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return read_classes(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "name,parent\ncalanus,copepod\noithona,Copepod\ncopepod,animal\ndetritus,\n",
        "Parent name;Taxon\n;animal\nanimal;copepod\ncopepod;calanus\ncopepod;oithona\n;detritus\n",
        "id,name,parent_id\n1,animal,\n2,copepod,1\n3,calanus,2\n4,oithona,2\n5,detritus,\n",
        "name,parent,desc\ncalanus,,red\ncalanus,copepod,\noithona,copepod,\ncopepod,animal,\ndetritus,,\n",
        json.dumps(
            [{"name": name, "parent": "copepod"} for name in ("calanus", "oithona")]
            + [{"name": "copepod", "parent": "animal"}, {"name": "detritus", "parent": None}]
        ),
    ],
)
def test_a_parent_needs_no_row_and_is_no_class(content, read, caplog):
    classes = read(content)
    assert classes.names == ("calanus", "oithona", "detritus")
    assert classes.lineages == (("animal", "copepod"), ("animal", "copepod"), ())
    assert classes.parents == {"calanus": "copepod", "oithona": "copepod", "copepod": "animal"}
    assert not caplog.text


def test_an_empty_column_of_parents_is_no_tree(read):
    assert read("name,parent\ncat,\ndog,\n") == read_classes("cat,dog")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,parent\nx,a\na,b\nb,a\n", "circle in row 4: 'a' under 'b' under 'a'"),
        ("name,parent\na,A\n", "circle in row 2"),
        ("name,parent\na,b\nc,b\nA,d\n", "two parents, 'b' in row 2 and 'd' in row 4"),
        ("name,prompt\ncrane,a bird\ncrane,a machine\n", "two prompts, 'a bird' in row 2 and"),
        ("name,parent\n" + "".join(f"c{at},c{at + 1}\n" for at in range(60)), "RATTA_MAX_LEVELS"),
    ],
)
def test_rows_that_disagree_are_named(content, cause, read):
    with pytest.raises(UsageError, match=cause):
        read(content)


def species(*lines):
    return "".join(f"{uuid.UUID(int=at)};{line}\n" for at, line in enumerate(lines))


@pytest.mark.parametrize("header", ["", "uuid;class;order;family;genus;species;common name\n"])
@pytest.mark.parametrize(("name", "separator"), [("a.txt", ";"), ("a.csv", ","), ("a.tsv", "\t")])
def test_speciesnets_list(header, name, separator, read):
    content = header + species(
        "mammalia;carnivora;felidae;puma;concolor;puma",
        "mammalia;carnivora;felidae;;;cat family",
        "mammalia;carnivora;canidae;canis;familiaris;pug",
        "mammalia;carnivora;canidae;canis;familiaris;beagle",
        "aves;;;;;",
        ";;;;;blank",
    )
    classes = read(content.replace(";", separator), name)
    assert classes.names == ("puma", "pug", "beagle", "aves", "blank")
    assert classes.lineages == (
        ("mammalia", "carnivora", "cat family", "puma (genus)"),
        *[("mammalia", "carnivora", "canidae", "canis", "canis familiaris")] * 2,
        (),
        (),
    )


def test_two_species_of_one_common_name_stay_apart(read):
    content = species("aves;;;turdus;migratorius;robin", "aves;;;erithacus;rubecula;robin")
    assert read(content, "a.txt").names == ("robin", "robin (erithacus rubecula)")
    with pytest.raises(UsageError, match="row 3 is not uuid;class"):
        read(content + "wren\n", "a.txt")


def test_lines_that_are_rows_of_an_unknown_table_are_pointed_out(read, caplog):
    read("1a;aves;wren\n2b;aves;robin\n", "a.txt")
    assert "If it is a table" in caplog.text


@pytest.mark.parametrize("name", ["CON .txt", "COM¹", "lpt1.a.b", "CONIN$", "nul"])
def test_no_folder_has_a_name_that_windows_keeps(name):
    assert folder_name(name) == f"_{name}"


def test_cutting_a_long_name_leaves_no_full_stop_at_its_end():
    assert folder_name("a" * 199 + ".b") == "a" * 199 + "_"
