"""A small project whose classes and files have awkward names, and ways to read it."""

import os
from xml.etree import ElementTree

import tiny

from ratta import Index, Project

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
