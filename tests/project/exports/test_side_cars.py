"""Labels as keywords in XMP side-cars."""

from xml.etree import ElementTree

from project.exports.odd_names import ACCENTED, FORMULA, LIGHTROOM, contents, guesses, keywords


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
