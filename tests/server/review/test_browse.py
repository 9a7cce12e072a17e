"""The Browse view of `ratta review`, in Chromium against a real server."""

import re
import shutil
import threading
import unicodedata
from pathlib import Path

import pytest
import tiny
from playwright.sync_api import expect
from reviewing import NAMES, PHONE, button, saved, serving, truth, until

from ratta import Index

MANY = 330
"""More than three pages."""
ODD_NAME = unicodedata.normalize("NFD", "Épervier <img src=x onerror=alert(1)>.png")


@pytest.fixture(scope="module")
def large_index(tmp_path_factory, siglip):
    folder = tmp_path_factory.mktemp("archive")
    tiny.write_pictures(folder / "site", MANY - 11)
    tiny.write_pictures(folder / "site 2", 10, start=1000)
    shutil.move(
        tiny.write_pictures(folder / "site 2" / "deep", 1, start=2000)[0], folder / "site 2/deep" / ODD_NAME
    )
    index = Index.open(tmp_path_factory.mktemp("large"), create=True, model=siglip)
    index.add(folder)
    return index


def visit(page, server, query=""):
    page.goto(f"{server.url}#browse{query}")
    expect(page.locator(".tile[data-id]").first).to_be_visible()


def tile(page, position):
    return page.locator(f'.tile[data-id][aria-posinset="{position + 1}"]')


def seen(page, count):
    """Wait until the page counts at least so many tiles as having been on the screen."""
    until(lambda: page.evaluate("import('./static/review/grid.js').then(({ seen }) => seen.size)") >= count)


def ids_shown(page):
    return page.locator(".tile[data-id]").evaluate_all("tiles => tiles.map(each => each.dataset.id)")


def listed(server, **query):
    server.review.settled()
    reply = server.client.get("/api/browse", params={"start": 0, "stop": 500} | query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def ids_of(reply):
    return [each["id"] for each in reply["tiles"]]


def test_a_selection_is_labelled_in_place_by_keyboard_and_undone(page, server):
    visit(page, server, "?labelled=no&order=least")
    before = ids_shown(page)[:6]
    names = [Path(tile(page, at).get_attribute("title")).name for at in range(6)]
    for key in ["g", "Space", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowRight", "ArrowRight", "Space"]:
        page.keyboard.press(key)
    expect(page.get_by_text("Label 4 images as")).to_be_visible()
    seen(page, 4)
    page.keyboard.press("2")
    expect(page.locator(".tile.given")).to_have_count(4)
    expect(page.get_by_role("button", name="Refresh order")).to_be_visible()
    assert server.labels() == {names[at]: "green" for at in (0, 1, 2, 4)}
    assert ids_shown(page)[:6] == before
    expect(tile(page, 4)).to_be_focused()

    page.keyboard.press("Space")
    expect(page.get_by_text("Label 1 image as")).to_be_visible()
    page.keyboard.press("x")
    expect(page.locator(".tile.given")).to_have_count(3)
    saved(page)
    assert names[4] not in server.labels()
    page.keyboard.press("u")
    expect(page.locator(".tile.given")).to_have_count(4)
    saved(page)
    assert len(server.labels()) == 4
    tile(page, 5).click()
    page.keyboard.press("r")
    expect(page.locator("#total")).to_have_text("32 images")
    for view in ("History", "Browse"):
        page.get_by_role("link", name=view).click()
    expect(page.locator("#total")).to_have_text("32 images")
    expect(page.locator('.tile[aria-selected="true"]')).to_have_attribute("data-id", before[5])

    tile(page, 0).locator(".answer").click()
    button(page, "Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_back()
    expect(page.locator(".history")).to_be_visible()


def test_a_large_grid_keeps_its_place_and_labels_what_it_never_loaded(page, tmp_path, large_index):
    with serving(tmp_path, large_index) as server:
        page.set_viewport_size(PHONE)
        visit(page, server)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.keyboard.press("g")
        page.keyboard.press("End")
        expect(tile(page, MANY - 1)).to_be_focused()
        expect(page).to_have_url(re.compile(r"at=3\d\d"))
        assert page.locator(".tile").count() < 40
        page.reload()
        expect(tile(page, MANY - 2)).to_be_in_viewport()

        page.get_by_role("button", name="Filters").click()
        page.get_by_label("Order", exact=True).select_option("most")
        expect(tile(page, 0)).to_be_in_viewport()
        page.get_by_role("button", name="Filters (1)").click()
        page.go_back()
        expect(tile(page, MANY - 2)).to_be_in_viewport()

        button(page, "Filters").click()
        page.get_by_label("Folder").select_option(label=f"site ({MANY - 11})")
        expect(page.locator("#total")).to_have_text(f"{MANY - 11} images")
        page.get_by_role("button", name="Filters (1)").click()
        page.get_by_role("button", name="Select all").click()
        has_seen = "id => import('./static/review/grid.js').then(({ seen }) => seen.has(id))"
        until(lambda: page.evaluate(has_seen, tile(page, 0).get_attribute("data-id")))
        page.get_by_label("Label the selection").get_by_role("button", name="None of these").click()
        expect(tile(page, 0)).to_contain_text("none of these")
        saved(page)
        assert server.labels() == {f"{number:03}.png": "none of these" for number in range(MANY - 11)}
        assert MANY - 60 < len(server.review.ledger.state().unchecked) < MANY - 11

        page.get_by_role("button", name="Filters (1)").click()
        page.get_by_label("Folder").select_option(label="site 2 (11)")
        expect(page.locator("#total")).to_have_text("11 images")
        page.get_by_label("Search by").select_option("name")
        page.get_by_label("Search", exact=True).fill("épERV")
        page.keyboard.press("Enter")
        expect(page.locator("#total")).to_have_text("1 image")
        tile(page, 0).locator(".answer").click()
        expect(page.get_by_role("dialog").get_by_role("heading").first).to_have_text(ODD_NAME)
        expect(page.locator("dialog .card")).to_be_visible()


def test_an_answer_opens_its_evidence(page, server, pile):
    server.project.label({path: truth(path) for path in pile[-6:]})
    ids = ids_of(listed(server))
    visit(page, server, f"?open={ids[30 - 1]}")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("30 of 36")
    expect(dialog.locator(".card h2")).to_have_text(truth(pile[29]))
    expect(dialog.locator(".card")).to_contain_text("First answer")
    cited = dialog.locator(".evidence").first.locator("img").evaluate_all("all => all.map(each => each.alt)")
    assert {truth(each) for each in cited} == {truth(pile[29])}
    assert [int(Path(each).stem) >= 30 for each in cited] == [True] * 2 + [False] * 4
    assert str(pile[29]) not in cited
    dialog.locator(".strip figure").first.press("Enter")
    expect(dialog.get_by_role("heading").first).to_have_text(Path(cited[0]).name)
    visit(page, server, f"?open={ids[30 - 1]}")
    expect(dialog).to_contain_text("30 of 36")

    page.keyboard.press("ArrowLeft")
    expect(dialog).to_contain_text("29 of 36")
    expect(dialog.locator(".choice").first).to_be_enabled()
    page.keyboard.press("1")
    expect(dialog.locator(".verdict")).to_have_text("red, labelled by a person")
    expect(dialog.locator(".card")).to_contain_text("A person gave this label")
    assert server.labels()[pile[28].name] == "red"
    page.keyboard.press("m")
    expect(tile(page, 0)).to_have_attribute("data-id", ids[28])
    assert truth(tile(page, 1).get_attribute("title")) == truth(pile[28])
    page.go_back()
    expect(dialog).to_contain_text("29 of 36")
    page.keyboard.press("Escape")
    expect(tile(page, 28)).to_be_focused()


def test_an_image_that_fits_no_class_is_no_plain_answer(page, tmp_path, index, pile):
    with serving(tmp_path, index, ["red", "green"]) as server:
        server.project.label({path: truth(path).replace("blue", "none of these") for path in pile[:18]})
        server.review.settled()
        visit(page, server, "?class=0&labelled=no")
        expect(page.locator(".tile.misfit .name")).to_have_text(["Fits no class"] * 6)
        assert {truth(tile(page, at).get_attribute("title")) for at in range(6)} == {"blue"}
        tile(page, 0).dblclick()
        expect(page.locator("dialog .card.doubtful h2")).to_have_text("None of these")


def test_an_audit_gives_nothing_away(page, server):
    earlier = listed(server, order="least")
    drawn = {each.id for each in server.review.project.audit_questions(5)}
    others = [each for each in ids_of(listed(server)) if each not in drawn]
    server.project.label({others[0]: "red"})
    for query in (
        {"order": "most"},
        {"high": 99},
        {"low": 1},
        {"like": others[0]},
        {"class": 1},
        {"class": 2},
    ):
        assert not drawn & set(ids_of(listed(server, **query)))
    assert not drawn & set(ids_of(listed(server, order="least", listing=earlier["listing"])))
    assert sum(count for key, count in listed(server)["counts"].items() if key != "0") == 31
    sources = [each["source"] for each in listed(server)["tiles"] if each["id"] in drawn]
    for image in others[:6]:
        card = server.client.get("/api/browse/evidence", params={"image": image}).json()["card"]
        assert not any(source in card for source in sources)
    for image in drawn:
        reply = server.client.get("/api/browse/evidence", params={"image": image}).json()
        assert (reply["card"], reply["tile"]["guess"]) == (None, None)
        assert (
            server.client.get("/api/browse", params={"like": image, "start": 0, "stop": 1}).status_code == 400
        )
    whole = {"listing": listed(server)["listing"], "start": 0, "stop": 36}
    assert set(server.client.get("/api/browse/labels", params=whole).json()) == set(others)

    visit(page, server)
    page.locator(".tile.held .answer").first.dispatch_event("click")
    expect(page.get_by_role("dialog")).to_contain_text("Hidden for the audit")
    expect(page.locator("dialog .picker")).to_have_count(0)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Select all").click()
    expect(page.get_by_text("Label 31 images as")).to_be_visible()


def test_labels_wait_for_a_lost_server_and_overwrite_nobody(page, server, pile):
    visit(page, server)
    seen(page, 3)
    server.stop()
    tile(page, 0).click()
    tile(page, 2).click(modifiers=["Shift"])
    expect(page.get_by_text("Label 3 images as")).to_be_visible()
    page.keyboard.press("3")
    expect(page.locator(".tile.given")).to_have_count(3)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    server.project.label({pile[1]: "green"})
    server.start()
    expect(page.get_by_role("alert")).to_contain_text("Someone else")
    expect(page.locator(".tile.given .name")).to_have_text(["green"])
    page.get_by_role("button", name="Use mine").click()
    expect(page.locator(".tile.given .name")).to_have_text(["blue"] * 3)
    saved(page)
    assert server.labels() == {path.name: "blue" for path in pile[:3]}


def test_a_search_by_meaning_holds_up_nothing(page, server, index, monkeypatch):
    visit(page, server)
    opened = server.review.project.index
    load = opened.encoder
    may_load = threading.Event()
    monkeypatch.setattr(opened, "encoder", lambda: may_load.wait(60) and load())
    page.keyboard.press("f")
    page.keyboard.type("a blue thing\n")
    expect(page.get_by_text("Loading the model")).to_be_visible()
    assert listed(server)["total"] == 36
    may_load.set()
    for position, match in enumerate(index.search("a blue thing", count=2)):
        expect(tile(page, position)).to_have_attribute("data-id", match.id)
    page.goto(f"{server.url}#browse?text={'x' * 201}")
    expect(page.get_by_role("alert")).to_contain_text("at most 200 characters")


def test_filters_agree_with_the_answers(server, pile):
    server.project.label({pile[0]: "red", pile[1]: "green", pile[2]: "none of these"})
    answers = list(server.project.answers())
    for class_id, name in [*enumerate(NAMES, 1), (0, "none of these")]:
        reply = listed(server, **{"class": class_id})
        assert ids_of(reply) == [each.id for each in answers if each.label == name]
        assert reply["counts"].get(str(class_id), 0) == reply["total"]
    guessed = sorted((each for each in answers if each.by == "model"), key=lambda each: each.score)
    assert ids_of(listed(server, order="least"))[:33] == [each.id for each in guessed]
    middle = round(100 * guessed[16].score)
    assert set(ids_of(listed(server, low=middle))) == {
        e.id for e in guessed if round(100 * e.score) >= middle
    }
    assert listed(server, labelled="yes")["total"] == 3


def test_an_empty_index_fills_the_grid_as_it_grows(page, tmp_path, siglip, pile):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    with serving(tmp_path, index) as server:
        page.goto(f"{server.url}#browse")
        expect(page.get_by_text("The index has no images.")).to_be_visible()
        index.add(pile[3:6])
        expect(page.locator(".tile[data-id]")).to_have_count(3)
        index.add(pile[:3])
        refresh = page.get_by_role("button", name="Refresh order")
        expect(refresh).to_be_visible()
        expect(tile(page, 0)).to_have_attribute("title", str(pile[3]))
        refresh.click()
        expect(tile(page, 0)).to_have_attribute("title", str(pile[0]))
