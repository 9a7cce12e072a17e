"""Journeys through Teach and Audit, in Chromium against a real server."""

import re
from math import ceil, floor

import pytest
from playwright.sync_api import expect
from reviewing import NAMES, saved, serving, truth

HOSTILE = '<img src=x onerror="alert(1)">'


@pytest.fixture
def server(tmp_path, index):
    with serving(tmp_path, index) as running:
        yield running


def shown(page):
    return page.inner_text(".deck > figure > figcaption")


def press(page, key):
    """Gives the name of the image that it answered."""
    name = shown(page)
    page.keyboard.press(key)
    expect(page.locator(".deck > figure > figcaption", has_text=name)).to_have_count(0)
    return name


def answer_rightly(page):
    return press(page, str(1 + NAMES.index(truth(shown(page)))))


def test_teaching_by_keyboard(server, page):
    page.goto(server.url)
    first = answer_rightly(page)
    rejected = press(page, "0")
    skipped = press(page, "s")
    mistaken = press(page, "1")
    page.keyboard.press("u")
    expect(page.locator(".deck > figure > figcaption")).to_have_text(mistaken)
    page.keyboard.press("/")
    page.keyboard.type("BLÜ")
    press(page, "Enter")
    saved(page)
    assert server.labels() == {first: truth(first), rejected: "none of these", mistaken: "blue"}
    assert [each.image[-7:] for each in server.project.history() if each.action == "skip"] == [skipped]
    expect(page.locator(".similar figure")).to_have_count(3)
    page.keyboard.press("z")
    expect(page.get_by_role("button", name="Zoom 2.5×")).to_be_visible()
    assert page.evaluate("document.querySelector('.frame').scrollLeft") > 0


def test_the_next_image_is_loaded_and_an_answer_waits_for_nothing(server, page):
    fetched = set()
    page.on("requestfinished", lambda request: fetched.add(request.url))
    page.goto(server.url)
    shown(page)
    while sum(bool(re.search(r"/images/\w+$", url)) for url in fetched) < 4:
        page.wait_for_timeout(50)
    page.route("**/api/**", lambda route: None)  # No request gets an answer from here on.
    before = set(fetched)
    for _ in range(3):
        press(page, "1")
        assert server.url + page.get_attribute(".frame img", "src") in before
    expect(page.locator("#saved")).to_have_text("3 to save")
    page.unroute_all(behavior="ignoreErrors")


def test_answers_outlive_the_server_and_the_tab(server, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url)
        shown(page)
        server.stop()
        names = [answer_rightly(page) for _ in range(3)]
        expect(page.get_by_role("alert")).to_contain_text("3 answers are kept in this browser")
        server.start()
        saved(page)
        assert server.labels() == {name: truth(name) for name in names}
        server.stop()
        names.append(answer_rightly(page))
        page.close()
        server.start()
        page = context.new_page()
        page.goto(server.url)
        expect(page.locator(".top")).to_contain_text("4 taught")
        assert server.labels() == {name: truth(name) for name in names}


@pytest.mark.parametrize(("choice", "kept"), [("Keep theirs", "green"), ("Use mine", "red")])
def test_another_persons_label_is_not_overwritten_unknowingly(server, page, pile, choice, kept):
    page.goto(server.url)
    name = shown(page)
    server.project.label({pile[0].with_name(name): "green"})
    press(page, "1")
    expect(page.get_by_role("alert")).to_contain_text("Someone else has given this “green”")
    assert server.labels() == {name: "green"}
    page.get_by_role("button", name=choice).click()
    expect(page.get_by_role("alert")).to_have_count(0)
    saved(page)
    assert server.labels() == {name: kept}


def test_an_audit_hides_the_answer_and_then_gives_figures(server, page, pile):
    labels = {image: truth(image) for image in pile[:12]} | {pile[0]: "blue"}
    server.project.label(labels)
    page.goto(server.url + "#audit")
    expect(page.locator("h2").first).to_have_text("Its accuracy is not yet known")
    page.get_by_label("random images").fill("5")
    page.keyboard.press("Enter")
    shown(page)
    assert "%" not in page.inner_text("main")
    assert page.locator(".marked, .similar").count() == 0
    answer_rightly(page)
    skipped = press(page, "s")
    saved(page)
    page.reload()
    expect(page.locator(".why")).to_contain_text("3 images to go")
    answer_rightly(page)
    answer_rightly(page)
    press(page, "0")
    expect(page.locator("main")).to_contain_text("rests on 4 random images")
    status = server.project.status()
    assert (status.taught, status.audited, status.skipped) == (12, 4, 1)
    expect(page.locator("#accuracy")).to_have_text(
        f"Between {floor(status.accuracy.low)}% and {ceil(status.accuracy.high)}% right"
    )
    expect(page.locator("#advice")).to_have_text(status.advice)
    expect(page.locator("main")).to_contain_text("none of these taken for")
    assert page.locator(".counts tbody th").all_inner_texts() == [*NAMES, "none of these"]

    page.locator(".suspect", has_text="Labelled blue").get_by_role("button", name="Change it").click()
    page.get_by_role("button", name="Answer the 1 passed over").click()
    assert answer_rightly(page) == skipped
    expect(page.locator("main")).to_contain_text("rests on 5 random images")
    assert server.labels()[pile[0].name] == "red"


def test_many_long_and_hostile_names_on_a_dark_phone(tmp_path, index, page):
    names = [HOSTILE, "x" * 120, *(f"class {number}" for number in range(10))]
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    with serving(tmp_path, index, names) as server:
        page.goto(server.url)
        shown(page)
        assert page.locator(".choice").count() == 10
        for wanted in ("xxx", "onerror"):
            page.get_by_label("Find a class").fill(wanted)
            press(page, "Enter")
        saved(page)
        assert set(server.labels().values()) == set(names[:2])
        expect(page.locator(".similar figure")).to_have_count(2)
        for view, landmark in (("Teach", ".similar"), ("Audit", ".counts")):
            page.get_by_role("link", name=view, exact=True).click()
            expect(page.locator(landmark)).to_contain_text(HOSTILE)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 60


def test_the_token_opens_the_page_and_its_pictures(tmp_path, index, page):
    with serving(tmp_path, index, token="a secret; with signs") as server:
        page.goto(server.url)
        for token in ("wrong", "a secret; with signs"):
            page.get_by_label("token").fill(token)
            page.get_by_role("button", name="Use token").click()
            if token == "wrong":
                expect(page.get_by_role("alert")).to_contain_text("Not accepted")
        expect(page.locator(".frame img")).to_have_js_property("naturalWidth", 48)
