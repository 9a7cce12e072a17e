"""Goals and audit rounds in a project, with a user who does awkward things."""

import json
import shutil
from pathlib import Path

import pytest
import tiny

from ratta import Index, Project, UsageError

NAMES = list(tiny.COLOURS)
IMAGES = 150


def truth(image):
    """One picture in 25 is not of the class that it looks like."""
    number = int(Path(image).stem)
    return NAMES[(number + (number % 25 == 0)) % len(NAMES)]


def answer(project, questions):
    project.label({each.id: truth(each.image) for each in questions})


def finish(project):
    purposes = []
    while questions := project.next(20):
        purposes += [each.purpose for each in questions]
        answer(project, questions)
    return purposes


def until_audit(project):
    while (questions := project.next(20))[0].purpose != "audit":
        answer(project, questions)
    return questions


def percent_right(project):
    return 100 * sum(each.label == truth(each.image) for each in project.answers()) / len(project.images())


def unseen(project):
    return [each for each in project.answers() if each.by != "person"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory, siglip):
    folder = tmp_path_factory.mktemp("archive")
    index = Index.open(folder / "index", create=True, model=siglip)
    index.add(tiny.write_pictures(folder / "photos", IMAGES))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secrets.randbits", lambda bits: 7)
        Project.create(folder / "p.ratta", NAMES, index, who="A. N.")
    return folder


@pytest.fixture
def project(archive, tmp_path):
    shutil.copytree(archive / "index", tmp_path / "index")
    return Project.open(shutil.copy(archive / "p.ratta", tmp_path), who="A. N.")


def test_next_leads_to_the_goal_and_then_gives_nothing(project):
    price = project.forecast(accuracy=90)
    assert project.status().goal is None
    assert project.goal(accuracy=90) == price
    purposes = finish(project)
    status = Project.open(project.path).status()
    assert (purposes[0], purposes[-1]) == ("teach", "audit")
    assert (status.goal.met, status.goal.looks, status.goal.looks_left) == (True, len(purposes), 0)
    assert len(purposes) < 0.7 * IMAGES
    assert 90 <= status.overall.low <= percent_right(project) <= status.overall.high
    assert f"{len(purposes)} were labelled by a person who looked at each (A. N.)" in status.goal.statement
    assert "The goal of 90% is met" in status.goal.statement

    assert not project.goal(accuracy=99).met
    finish(project)
    assert percent_right(project) >= 99


def test_exports_give_the_audited_answers_until_the_goal_is_cleared(project):
    project.goal(accuracy=85)
    finish(project)
    before = {each.id: (each.label, each.score) for each in unseen(project)}
    misleading = [each.id for each in unseen(project) if each.label == "red"][:-5]
    project.label(dict.fromkeys(misleading, "blue"))
    assert all((each.label, each.score) == before[each.id] for each in unseen(project))
    project.clear_goal()
    assert any(each.label != before[each.id][0] for each in unseen(project))


def test_only_added_images_are_audited(project, tmp_path):
    project.goal(accuracy=85)
    finish(project)
    new = tiny.write_pictures(tmp_path / "more", 90, start=IMAGES)
    project.index.add(new)
    assert not project.status().goal.met
    audited = set()
    while questions := project.next(20):
        audited |= {Path(each.image) for each in questions if each.purpose == "audit"}
        answer(project, questions)
    assert set() < audited < set(new)
    assert 85 <= project.status().overall.low <= percent_right(project)


def test_released_draws_can_be_taught_and_keep_their_places(project):
    project.goal(accuracy=90)
    until_audit(project)
    drawn = project.next(IMAGES, audit=True)
    assert project.next(5, find="red") == []
    assert project.release() == len(drawn)
    assert len(project.next(5, find="red")) == 5
    # The first draw is an error, which the user would rather count as teaching.
    wrong = next(name for name in NAMES if name != {e.id: e.label for e in unseen(project)}[drawn[0].id])
    project.label({drawn[0].id: wrong, drawn[-1].id: truth(drawn[-1].image)})
    assert project.next(3, audit=True) == drawn[1:4]
    status = project.status()
    assert ([each.label for each in status.confusions], status.skipped) == ([wrong], 0)


def test_undone_and_skipped_draws_count_against_the_goal(project):
    project.goal(accuracy=85)
    finish(project)
    met = project.status().overall.low
    drawn = [each.id for each in project.history() if each.purpose == "audit"]
    project.clear(drawn[:3])
    assert not project.status().goal.met
    assert [each.id for each in project.next()] == drawn[:3]
    project.skip(drawn[:3])
    assert (project.status().skipped, project.status().goal.met) == (3, False)
    project.undo()
    project.undo()
    assert project.status().overall.low == met


def test_bulk_labels_are_audited_and_not_believed(project):
    project.goal(accuracy=90)
    answers = list(project.answers())
    ids = [each.id for each in answers]
    red = project.ledger.state().id_named("red")
    project.ledger.label(dict.fromkeys(project.samples(ids), red), unchecked=ids)
    status = project.status()
    assert (status.unchecked, status.overall.low, status.goal.met) == (IMAGES, 0, False)
    assert {each.by for each in project.answers()} == {"bulk"}
    finish(project)
    assert percent_right(project) >= 90


def test_confirming_the_sure_images_does_not_flatter_an_audit(project):
    def hard(image):
        return "blue" if truth(image) == "green" and int(Path(image).stem) % 2 else truth(image)

    answer(project, project.next(9))
    drawn = project.next(40, audit=True)
    project.label({each.id: hard(each.image) for each in drawn})
    before = project.status().accuracy
    project.label(
        {each.id: each.label for each in unseen(project) if truth(each.image) == each.label != "green"}
    )
    rest = unseen(project)
    status = project.status()
    right = (
        sum(each.label == hard(each.image) for each in rest) + 40 - sum(e.images for e in status.confusions)
    )
    assert status.accuracy.low <= 100 * right / (len(rest) + 40) <= status.accuracy.high
    assert status.accuracy.estimate < before.estimate


def test_a_change_of_classes_withholds_the_figures_until_it_is_undone(project):
    project.goal(accuracy=85)
    finish(project)
    project.rename_class("red", "crimson")
    assert project.status().goal.met
    project.merge_classes("blue", into="green")
    status = project.status()
    assert (status.goal.met, status.accuracy) == (False, None)
    assert any("withheld" in each for each in status.warnings)
    project.undo()
    assert project.status().goal.met


def test_a_goal_of_recall_is_met_and_find_gives_the_class(project):
    answer(project, project.next(9))
    found = project.next(10, find="blue")
    assert {each.purpose for each in found} == {"find"}
    assert sum(truth(each.image) == "blue" for each in found) >= 8
    project.goal(recall={"blue": 80})
    finish(project)
    blue = [each.label for each in project.answers() if truth(each.image) == "blue"]
    assert 80 <= project.status().classes["blue"].recall.low <= 100 * blue.count("blue") / len(blue)


def test_a_class_that_fills_the_archive_is_pointed_out(ratta, project):
    for audit in (False, True):
        questions = project.next(30, audit=audit)
        project.label({each.id: "red" if truth(each.image) == "red" else "blue" for each in questions})
    majority = project.status().majority
    assert (majority.label, round(majority.share, -1)) in {("blue", 60), ("blue", 70)}
    assert majority.missed.low <= 2 <= majority.missed.high
    assert 'Always answering "blue" would score' in ratta("project", "status", project.path).out


def test_a_goal_that_the_skips_rule_out_says_so(project):
    project.skip([each.id for each in project.next(20)])
    project.goal(accuracy=95)
    assert "cannot be met while 20 skipped images" in project.status().advice


def test_nothing_is_drawn_while_a_question_is_held(project):
    project.goal(accuracy=85)
    answer(project, project.next(30, find="red") + project.next(30, find="green"))
    held = unseen(project)[0].id
    while (questions := project.questions(20, held=[held]))[0].purpose == "teach" or len(questions) > 1:
        answer(project, [each for each in questions if each.id != held])
    assert ([each.id for each in questions], project.status().waiting) == ([held], 0)


def test_the_commands_set_show_and_refuse_goals(ratta, project):
    def goal(*arguments):
        return ratta("project", "goal", project.path, *arguments)

    for refused in (
        ["--accuracy", 101],
        ["--accuracy", 0.95],
        ["--accuracy", "nan"],
        ["--recall", "pink=90"],
        ["--recall", "red"],
        ["--recall", "red=-1"],
        ["--recall", "red=80", "--recall", "Red=90"],
        ["--clear", "--accuracy", 90],
    ):
        assert goal(*refused).code == 2
    assert "looks left" in goal("--recall", "red=90", "--price").out
    assert project.status().goal is None
    assert "95% of the labels right" in goal().out
    goal("--accuracy", 90, "--recall", "red=80")
    status = json.loads(ratta("project", "status", project.path, "--json").out)
    assert (status["goal"]["accuracy"], status["goal"]["recall"]) == (90, {"red": 80})
    assert (
        json.loads(ratta("project", "next", project.path, "-n", 1, "--format", "jsonl").out)["purpose"]
        == "teach"
    )
    assert ratta("project", "next", project.path, "--find", "pink").code == 2
    project.next(4, audit=True)
    assert "Released 4 images" in ratta("project", "release", project.path).out
    with pytest.raises(UsageError):
        project.next(audit=True, find="red")


def test_a_goal_for_groups_takes_coarse_labels_and_one_for_classes_does_not(project):
    def group(image):
        return "warm" if truth(image) == "red" else "cold"

    project.move_classes(["green", "blue"], into="cold")
    project.move_classes("red", into="warm")
    project.goal(accuracy=90, level=1)
    while questions := project.next(20):
        assert {each.label for each in questions} <= {"warm", "cold", None}
        project.label({each.id: group(each.image) for each in questions})
    status = project.status()
    right = sum(each.label == group(each.image) for each in project.answers(level=1))
    assert (status.goal.met, set(status.counts)) == (True, {"warm", "cold"})
    assert 90 <= status.overall.low <= 100 * right / IMAGES
    assert status.counts["cold"].low <= 100 <= status.counts["cold"].high
    assert {each.label for each in project.answers()} == {"warm", "cold"}
    assert all((each.best == "red") == (each.label == "warm") for each in project.answers())
    assert not project.goal(accuracy=99).met
    assert "too coarsely labelled" in project.status().advice
    with pytest.raises(UsageError, match="no level 3"):
        project.status(level=3)


def test_an_image_with_several_classes_is_right_only_if_its_whole_set_is(project):
    def classes(image):
        return {"red": ("red",), "green": ("red", "green"), "blue": ()}[truth(image)]

    project.allow_several()
    project.goal(accuracy=85, recall={"green": 70})
    while questions := project.next(20):
        project.label({each.id: classes(each.image) for each in questions})
    project = Project.open(project.path)
    status = project.status()
    right = sum(each.labels == classes(each.image) for each in project.answers())
    assert status.goal.met
    assert 85 <= status.overall.low <= 100 * right / IMAGES
    assert "red;green" in {each.label for each in unseen(project)}
    for name, share in (("red", 2 / 3), ("green", 1 / 3)):
        assert status.classes[name].prevalence.low <= 100 * share <= status.classes[name].prevalence.high


def test_an_answer_keeps_the_purpose_that_it_was_asked_for(project):
    sought = project.next(3, find=NAMES[0])
    answer(Project.open(project.path), sought)
    answer(project, project.next(2))
    assert [each.purpose for each in project.history()] == ["find"] * 3 + ["teach"] * 2
