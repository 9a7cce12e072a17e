"""The Classes view of `ratta review`, in Chromium against a real server."""

from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from reviewing import NAMES, button, serving, truth

from ratta import Index
from ratta._core.arrays import UNLABELLED, unit
from ratta._core.learning import groups
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import TextWeights, survey_archive

MARKUP = "<img src=x onerror=alert(1)>"


def cards(server):
    return {each["name"]: each for each in server.client.get("/api/classes").json()["classes"]}


def change(server, action, of=None, **body):
    seen = {"id": of["id"], "stamp": of["stamp"]} if of else {}
    return server.post(f"classes/{action}", **seen | body)


def shown_names(pictures):
    return set(pictures.evaluate_all("all => all.map((each) => each.alt)"))


def test_classes_are_added_renamed_merged_and_deleted_with_undo(tmp_path, index, pile, page):
    with serving(tmp_path, index) as server:
        server.project.label({path: truth(path) for path in pile[:6]})
        before = server.labels()
        page.set_viewport_size({"width": 390, "height": 700})
        page.goto(server.url + "#classes")
        expect(page.get_by_role("link", name="red", exact=True)).to_have_attribute("href", "#browse?class=1")
        expect(page.get_by_role("region", name="red")).to_contain_text("2 labels")

        button(page, "Add a class").press("Enter")
        page.keyboard.type("Red")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("two classes would be called")
        expect(page.get_by_role("textbox").first).to_have_value("Red")
        page.get_by_role("textbox").first.fill(MARKUP + "w" * 80)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        button(page, "Edit red").click()
        page.get_by_role("textbox").first.fill("scarlet")
        page.get_by_label("Descriptions").fill("a red thing\n\nwhich is red")
        button(page, "Save").click()
        button(page, "Merge green").click()
        assert cards(server)["scarlet"]["descriptions"] == ["a red thing", "which is red"]
        assert cards(server)["scarlet"]["prompt"] == "red"
        page.get_by_label("Into").select_option(label="scarlet")
        button(page, "Merge").click()
        expect(page.get_by_role("region", name="scarlet")).to_contain_text("4 labels")

        button(page, "Delete scarlet").click()
        expect(page.get_by_role("dialog")).to_contain_text("4 images lose their label")
        button(page, "Delete").click()
        expect(page.get_by_role("region", name="scarlet")).to_have_count(0)
        assert set(server.labels().values()) == {"blue"}
        page.keyboard.press("u")
        expect(page.get_by_role("region", name="scarlet")).to_contain_text("4 labels")
        assert server.labels() == {
            key: "blue" if name == "blue" else "scarlet" for key, name in before.items()
        }


def test_an_edit_does_not_replace_another_unknowingly(tmp_path, index, pile, page):
    with serving(tmp_path, index) as server:
        page.goto(server.url + "#classes")
        button(page, "Edit red").click()
        page.get_by_label("Descriptions").fill("mine")
        old = cards(server)
        assert change(server, "edit", old["red"], name="ruby", descriptions=["theirs"]).is_success
        button(page, "Save").click()
        expect(page.get_by_role("alert")).to_contain_text('someone else has changed the class "ruby"')
        expect(page.locator(".theirs")).to_contain_text("theirs")
        assert cards(server)["ruby"]["descriptions"] == ["theirs"]
        button(page, "Save over theirs").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert cards(server)["ruby"]["descriptions"] == ["mine"]

        server.project.label({pile[1]: "green"})
        revision = server.review.ledger.state().revision
        assert change(server, "delete", old["green"], labels=0).status_code == 409
        assert change(server, "merge", old["blue"], into=1, into_stamp=old["red"]["stamp"]).status_code == 409
        assert "10,000" in change(server, "add", name="long", descriptions=["x" * 10_001]).json()["error"]
        assert change(server, "add", name=" ").status_code == 400
        assert change(server, "add", name="new", project="another").status_code == 503
        assert server.review.ledger.state().revision == revision


def test_a_split_labels_only_what_was_shown_and_has_its_audits_asked_again(tmp_path, index, pile, page):
    with serving(tmp_path, index, ["red", "blue"]) as server:
        project = server.review.project
        mixed = {path: "blue" if truth(path) == "blue" else "red" for path in pile}
        server.project.label(dict(list(mixed.items())[:12]))
        drawn = project.audit_questions(8)
        server.project.label(
            {each.image: "blue" if truth(each.image) == "blue" else "red" for each in drawn[:5]}
        )
        before = server.labels()
        audits = project.ledger.state().audited
        assert set(audits.values()) == {1, 2}

        page.goto(server.url + "#classes")
        button(page, "Split red").click()
        expect(page.locator(".group")).to_have_count(4)
        page.get_by_label("Groups by look").select_option("2")
        expect(page.locator(".group")).to_have_count(2)
        assert not any(each.id in page.content() for each in drawn)
        sides = [shown_names(each.locator("img")) for each in page.locator(".group").all()]
        assert sorted(colour for side in sides for colour in set(map(truth, side))) == ["green", "red"]
        green = int(truth(min(sides[1])) == "green")
        left_out = min(sides[green] - before.keys())
        page.get_by_label(f"Move group {green + 1}").check()
        page.get_by_role("checkbox", name=left_out).uncheck()
        page.get_by_label("Name of the new class").fill("green")
        button(page, "Split").click()
        expect(page.get_by_role("region", name="green")).to_be_visible()

        again = [each for each in drawn if audits.get(each.id) == 1]
        expected = {*before, *sides[0], *sides[1]} - {left_out, *(Path(each.image).name for each in again)}
        assert server.labels() == {name: truth(name) for name in expected}
        assert project.status().accuracy is None
        button(page, "Undo").click()
        expect(page.get_by_role("region", name="green")).to_have_count(0)
        assert server.labels() == before
        assert project.ledger.state().audited == audits


def test_a_split_stores_nothing_over_a_newer_label_and_nothing_for_an_audit(tmp_path, index, pile):
    with serving(tmp_path, index) as server:
        project = server.review.project
        drawn, other = (each.id for each in project.audit_questions(2))
        free = next(each for each in project.images().ids if each not in (drawn, other))
        server.project.label({free: "blue"})
        red = cards(server)["red"]
        assert change(server, "split", red, name="new", going={free: None}, staying={}).status_code == 409
        assert list(cards(server)) == NAMES
        assert change(server, "split", red, name="new", going={drawn: None}, staying={other: None}).is_success
        assert list(server.labels().values()) == ["blue"]


def test_a_group_that_fits_no_class_becomes_one(tmp_path, index, pile, page):
    with serving(tmp_path, index, ["red", "green"]) as server:
        server.project.label({path: truth(path).replace("blue", "none of these") for path in pile[:9]})
        before = server.labels()
        server.review.settled()
        page.goto(server.url + "#classes")
        button(page, "Name this group").first.click()
        page.keyboard.type("blue")
        shown = shown_names(page.locator(".ticks img"))
        assert set(map(truth, shown)) == {"blue"}
        page.keyboard.press("Enter")
        expect(page.get_by_role("region", name="blue")).to_contain_text(f"{len(shown)} labels")
        assert server.labels() == before | dict.fromkeys(shown, "blue")


def test_both_views_work_on_an_empty_index(tmp_path, siglip, page):
    with serving(tmp_path, Index.open(tmp_path / "index", create=True, model=siglip)) as server:
        page.goto(server.url + "#classes")
        expect(page.get_by_text("No group stands out")).to_be_visible()
        button(page, "Split red").click()
        expect(page.get_by_text("too few images")).to_be_visible()
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Export").click()
        expect(page.get_by_text("nothing to export")).to_be_visible()


@pytest.fixture(scope="module")
def clumps():
    """More images than are compared, in five clumps, of which four are named."""
    random = np.random.default_rng(0)
    centres = unit(random.normal(size=(5, 32))).astype(np.float32)
    kinds = np.arange(2000) % len(centres)
    vectors = unit(centres[kinds] + 0.08 * random.normal(size=(len(kinds), 32))).astype(np.float32)
    return survey_archive(vectors, TextWeights(20 * centres[:4], np.empty((0, 32), np.float32))), kinds


def test_every_needed_image_is_placed_though_the_rest_are_sampled(clumps):
    archive, kinds = clumps
    rows = np.arange(len(kinds))
    found = groups.by_look(archive, rows, rows < 500, 5)
    assert sorted(kind for each in found for kind in set(kinds[each.rows])) == list(range(5))
    assert set(rows[:500]) < set(np.concatenate([each.rows for each in found])) < set(rows)
    assert [each.size for each in found] == pytest.approx([400] * 5, rel=0.15)


@pytest.mark.parametrize(("labels_a_class", "expected"), [(8, [{4}]), (2, [])])
def test_a_clump_far_from_every_label_is_offered_once_labels_are_enough(clumps, labels_a_class, expected):
    archive, kinds = clumps
    rows = np.arange(len(kinds))
    taught = np.flatnonzero((rows < 5 * labels_a_class) & (kinds < 4))
    given = np.where(np.isin(rows, taught), kinds, UNLABELLED)
    lesson = learn(archive.survey.space, archive.seen.take(taught), kinds[taught])
    scores = lesson.learner.scores(archive.survey.space, archive.seen)
    found = groups.fitting_no_class(archive, lesson, scores, rows, given)
    assert [set(kinds[each.rows]) for each in found] == expected
