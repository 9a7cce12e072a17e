"""Figures by site, and a burst as one look."""

import json
from collections import Counter
from pathlib import Path

import pytest
import retagging
import tiny
from PIL import Image

from ratta import Index, Project

BURSTS = 24
COLOURS = {"empty": "green", "deer": "red", "fox": "blue"}


def number(image):
    return int(Path(image).stem)


def in_burst(image):
    return list(COLOURS)[number(image) // 3 % 3]


@pytest.fixture(scope="module")
def index(tmp_path_factory, siglip):
    """Bursts of three at two sites. An animal shows in the middle frame alone."""
    folder = tmp_path_factory.mktemp("survey")
    for at in range(3 * BURSTS):
        colour = COLOURS[in_burst(str(at)) if at % 3 == 1 else "empty"]
        (picture,) = tiny.write_pictures(folder / "raw", 1, start=at, colours=[colour])
        path = folder / "photos" / ("north" if at < 36 else "south") / f"{at}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.open(picture).save(path)
        retagging.retag(path, taken=f"2025:05:02 12:{2 * (at // 3):02}:{at % 3:02}")
    index = Index.open(folder / "index", create=True, model=siglip)
    index.add(folder / "photos")
    return index


@pytest.fixture
def project(index, tmp_path):
    project = Project.create(tmp_path / "p.ratta", list(COLOURS.values()), index)
    for name, colour in COLOURS.items():
        project.rename_class(colour, name)
    return project


def test_a_site_that_does_badly_is_pointed_out(ratta, project, index):
    index.group_bursts(False)
    assert any("seconds apart" in each for each in project.status().warnings)
    answers = {each.id: each.label for each in project.answers()}
    drawn = project.next(40, audit=True)
    project.label({each.id: "none of these" if "south" in each.image else answers[each.id] for each in drawn})
    sites = json.loads(ratta("project", "status", project.path, "--by", "site", "--json").out)["sites"]
    assert {name: (site["images"], site["is_worse"]) for name, site in sites.items()} == {
        "north": (36, False),
        "south": (36, True),
    }
    assert sites["south"]["counts"]["none of these"]["high"] == 36
    assert sites["north"]["overall"]["low"] > 80 > sites["south"]["overall"]["estimate"]
    assert 'worse at "south"' in ratta("project", "status", project.path, "--by", "site").out


def test_a_burst_is_one_look_and_is_answered_as_a_whole(project, index):
    index.group_bursts()
    project.goal(accuracy=75)
    asked = []
    while questions := project.next(6):
        assert all(len(each.burst) == 3 and each.image in each.burst for each in questions)
        asked += [number(each.image) // 3 for each in questions]
        project.label({each.id: in_burst(each.image) for each in questions})
    status = project.status()
    assert len(set(asked)) == len(asked) == status.goal.looks < BURSTS
    assert (status.images, status.events, status.goal.met) == (3 * BURSTS, BURSTS, True)
    assert all(count.low <= BURSTS / 3 <= count.high for count in status.counts.values())
    answers = list(project.answers())
    assert [each.label for each in answers] == [in_burst(each.image) for each in answers]
    assert Counter(each.by for each in answers)["person"] == 3 * len(asked)
    assert "24 bursts (72 images)" in status.statement
