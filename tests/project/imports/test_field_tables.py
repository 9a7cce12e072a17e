"""The tables of other tools, and tables that give an image several classes."""

import json
import zipfile

import pytest
from project.imports.bare import BareProject, files_in

from ratta import UsageError
from ratta._base.parts import Part, Region, part_id, part_name
from ratta._base.samples import Sample
from ratta._inputs.labels.labelled import read_labelled
from ratta._inputs.labels.splits import read_split

FILES = [f"{station}/IMG_{number}.JPG" for station in ("north", "south") for number in (1, 2, 3)]
CLASSES = "fox,Meles meles,empty"
TIMELAPSE = "RootFolder,File,RelativePath,DateTime,DeleteFlag,Count,Tier\n"
ECOTAXA = (
    "img_file_name\tobject_id\tobject_annotation_category\tobject_annotation_status\n[t]\t[t]\t[t]\t[t]\n"
)
OBSERVATIONS = (
    "observationID,deploymentID,mediaID,eventStart,eventEnd,"
    "observationType,scientificName,classificationMethod\n"
)
NONE = [None] * 3


@pytest.fixture
def images(tmp_path):
    return files_in(tmp_path / "traps", FILES)


@pytest.fixture
def project(tmp_path, images):
    return BareProject(tmp_path, CLASSES, images)


@pytest.fixture
def table(tmp_path):
    def write(text, name="labels.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["labels.csv", "traps/labels.csv"])
@pytest.mark.parametrize(
    "text",
    [
        TIMELAPSE
        + "traps,IMG_1.JPG,south,2025-05-02 12:10:00,false,1,fox\ntraps,IMG_2.JPG,south,,false,0,\n",
        TIMELAPSE + "south,IMG_1.JPG,,2025-05-02 12:10:00,false,1,fox\n",
        "Station,File name,Species\nsouth,IMG_1.JPG,fox\n",
        "Directory,File name,Species\ntraps\\south\\,IMG_1.JPG,fox\n",
    ],
)
def test_a_stations_labels_reach_its_own_photos_and_no_others(text, name, project, images, table):
    assert project.stored(table(text, name)) == [*NONE, "fox", None, None]
    del images[3:]
    with pytest.raises(UsageError, match=r"south/IMG_1\.JPG is not in the index"):
        project.plan(table(text, name))


def test_two_stations_cannot_share_a_photo(project, images, table):
    del images[3:]
    with pytest.raises(UsageError, match="both 'A' and 'B' have a file of that name"):
        project.plan(table("site,file,label\nA,IMG_1.JPG,fox\nB,IMG_1.JPG,fox\n"))


def test_two_options_name_the_columns(project, table):
    path = table("Survey\n\nKey,Foto,Art,Label\n1,north/IMG_2.JPG,fox,good\n")
    assert project.stored(path, image_column="foto", label_column="Art") == [None, "fox", None, *NONE]
    with pytest.raises(UsageError, match="no column 'Tier' among 'key', 'foto'"):
        project.plan(path, image_column="Foto", label_column="Tier")


@pytest.mark.parametrize("form", ["file", "zip", "folder"])
def test_only_what_is_validated_comes_from_ecotaxa(form, project, table, tmp_path):
    statuses = ("validated", "predicted", "dubious")
    rows = (f"north/IMG_{at}.JPG\to{at}\tfox<Canidae\t{status}\n" for at, status in enumerate(statuses, 1))
    path = table(ECOTAXA + "".join(rows), "export/ecotaxa_1.tsv")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(path, "a/ecotaxa_1.tsv")
    source = {"file": path, "zip": tmp_path / "export.zip", "folder": path.parent}[form]
    assert project.stored(source, confirm=True) == ["fox", None, None, *NONE]


def test_ecotaxa_with_no_status_or_no_images(project, images, table):
    del images[3:]
    path = table("object_id\tobject_annotation_category\nIMG_2\tfox\n", "ecotaxa.tsv")
    with pytest.raises(UsageError, match="object_annotation_status"):
        project.plan(path)
    assert project.stored(path, confirm=True) == [None, "fox", None]


def test_a_zip_past_the_limit_is_refused(project, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ecotaxa.tsv", ECOTAXA + " " * 100_000)
    monkeypatch.setenv("RATTA_MAX_LABEL_FILE_MB", "0.05")
    with pytest.raises(UsageError, match="RATTA_MAX_LABEL_FILE_MB"):
        project.plan(tmp_path / "a.zip")


@pytest.fixture
def package(table):
    def write(observations):
        media = [f"m{at},{name[:5]},2025-05-02T12:00:0{at}+02:00,{name}," for at, name in enumerate(FILES)]
        media.append("m9,east,2025-05-02T12:00:00Z,https://example.org/9,IMG_1.JPG")
        table("\n".join(["mediaID,deploymentID,timestamp,filePath,fileName", *media]), "dp/media.csv")
        taxa = [{"scientificName": "Vulpes vulpes", "vernacularNames": {"eng": "Fox"}}]
        table(json.dumps({"taxonomic": taxa}), "dp/datapackage.json")
        return table(OBSERVATIONS + observations, "dp/observations.csv").parent

    return write


@pytest.mark.parametrize("name", ["", "datapackage.json", "observations.csv", "media.csv"])
def test_only_what_a_human_observed_comes_from_camtrap_dp(name, project, package):
    folder = package(
        "o1,north,,2025-05-02T10:00:00Z,2025-05-02T10:00:01Z,animal,Vulpes vulpes,human\n"
        "o2,north,m1,,,blank,NA,human\n"
        "o3,north,m2,,,animal,Sus scrofa,machine\n"
        "o4,south,m3,,,vehicle,,human\n"
        "o5,south,m4,,,animal,Meles meles,human\n"
        "o6,south,m4,,,animal,Meles meles,human\n"
        "o7,south,m5,,,unknown,,human\n"
        "o8,east,m9,,,animal,Sus scrofa,human\n"
    )
    assert project.stored(folder / name) == ["fox", "empty", None, "none of these", "Meles meles", None]


@pytest.mark.parametrize(
    ("observations", "cause"),
    [
        ("o1,north,m7,,,blank,,human\n", "row 2: .* has no mediaID 'm7'"),
        ("o1,north,,02/05/2025,03/05/2025,blank,,human\n", "row 2: '02/05/2025' is not a time"),
        ("o1,north,m1,,,blank,,\n", "classificationMethod"),
        ("o1,north,m1,,,animal,fox,human\no2,north,m1,,,animal,Meles meles,human\n", "project several"),
    ],
)
def test_an_unclear_package_is_refused(observations, cause, project, package):
    with pytest.raises(UsageError, match=cause):
        project.plan(package(observations))


def test_observations_need_their_media(project, table):
    with pytest.raises(UsageError, match=r"media\.csv is missing"):
        project.plan(table("observationID,deploymentID,mediaID,scientificName\no1,north,m1,fox\n"))


def test_coralnets_points_label_the_regions_around_them(tmp_path, images, table):
    parts = [Part(Region(x, 10, 20, 20)) for x in (0, 5, 40)]
    regions = [Sample(part_id(images[0].id, part), part_name(images[0].source, part)) for part in parts]
    project = BareProject(tmp_path, CLASSES, regions)
    rows = "IMG_1.JPG,20,10,fox,ana\nIMG_1.JPG,20,15,empty,ana\nIMG_1.JPG,20,50,fox,robot\n"
    assert project.stored(table("Name,Row,Column,Label,Annotator\n" + rows)) == ["fox", "empty", None]
    with pytest.raises(UsageError, match=r"no region of IMG_1\.JPG around row 90, column 10"):
        project.plan(table("Name,Row,Column,Label\nIMG_1.JPG,90,10,fox\n"))


@pytest.mark.parametrize(
    "text",
    [
        "image,label\n{0},empty; Fox\n{1},none of these\n{2},\n",
        "image,label\n{0},fox\n{1},none of these\n{0},empty\n",
        "image,fox,meles_meles,empty,notes\n{0},1,0,TRUE,\n{1},0,0,0,dark\n{2},,,,\n",
        '{{"image": "{0}", "labels": ["fox", "empty"]}}\n{{"image": "{1}", "label": []}}',
    ],
)
def test_every_way_to_give_several_classes(text, tmp_path, images, table):
    path = table(text.format(*FILES))
    assert BareProject(tmp_path, CLASSES, images, True).stored(path) == [
        "fox;empty",
        "none of these",
        None,
        *NONE,
    ]
    with pytest.raises(UsageError, match="ratta project several"):
        BareProject(tmp_path / "traps", CLASSES, images).plan(path)


def test_another_tools_mark_counts_in_a_reshaped_table(project, table):
    path = table(f"Photo,Taxon,Classification Method\n{FILES[0]},fox,Human.\n{FILES[1]},fox,machine\n")
    assert project.stored(path, image_column="Photo", label_column="Taxon") == ["fox", None, None, *NONE]


def test_a_probability_or_a_gap_is_no_flag(project, table):
    with pytest.raises(UsageError, match="row 2 has '' under 'fox'"):
        project.plan(table(f"image,fox,empty\n{FILES[0]},,0\n"))
    with pytest.raises(UsageError, match=r"row 3 has '0\.9' under 'fox', not 0 or 1"):
        project.plan(table(f"image,fox,empty\n{FILES[0]},1,0\n{FILES[1]},0.9,0\n"))


def test_a_split_column_is_never_merged_in_silence(project, table):
    path = table(
        f"image,label,split\n{FILES[0]},fox,train\n{FILES[1]},empty,Test\n{FILES[2]},fox,train\n",
        "traps/a.csv",
    )
    tested, _ = read_split(path, None, None)
    assert (len(tested.items), "also has train" in tested.notes[0]) == (1, True)
    assert len(read_split(path, None, "all")[0].items) == 3
    examples = read_labelled(path, None)
    assert (len(examples.items), "only the training split" in examples.notes[0]) == (2, True)
    assert "train (2), test (1)" in project.plan(path).notes[-1]
