"""Labelling one image at a time, in Chromium against a real server. No input may store a wrong label."""

import re

from playwright.sync_api import expect
from reviewing import CAPTION, PHONE, answer_rightly, button, press, saved, serving, shown, truth

HOSTILE = '<img src=x onerror="alert(1)">'
KEY = """([key, code, keyCode]) => document.activeElement.dispatchEvent(
  new KeyboardEvent("keydown", { key, code, keyCode, bubbles: true, cancelable: true }))"""


def test_teaching_by_keyboard_in_any_layout(server, page):
    page.goto(server.url + "#teach")
    first = answer_rightly(page)
    rejected = press(page, "0")
    skipped = press(page, "S")  # As with Caps Lock.
    mistaken = shown(page)
    page.evaluate(KEY, ["&", "Digit1"])  # AZERTY.
    expect(page.locator(".last")).to_contain_text("Labelled “red”")
    page.evaluate(KEY, ["г", "KeyU"])  # Cyrillic.
    expect(page.locator(CAPTION)).to_have_text(mistaken)
    shown(page)
    page.keyboard.press("/")
    page.keyboard.type("red")
    page.evaluate(KEY, ["Enter", "Enter", 229])  # Safari, as an input method confirms its word.
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("BLÜ")
    assert press(page, "Enter") == mistaken
    saved(page)
    assert server.labels() == {first: truth(first), rejected: "none of these", mistaken: "blue"}
    assert [each.image[-7:] for each in server.project.history() if each.action == "skip"] == [skipped]
    expect(page.locator(".similar figure")).to_have_count(3)
    page.keyboard.press("z")
    expect(page.get_by_role("button", name="Zoom 2.5×")).to_be_visible()
    assert page.evaluate("document.querySelector('.frame').scrollLeft") > 0


def test_the_next_image_is_loaded_and_an_answer_waits_for_nothing(server, page):
    page.goto(server.url + "#teach")
    shown(page)
    loaded = "performance.getEntriesByType('resource').filter(({ name }) => /images.\\w+$/.test(name)).length"
    while page.evaluate(loaded) < 4:
        page.wait_for_timeout(30)
    page.route("**/api/**", lambda route: None)  # No request gets an answer from here on.
    for _ in range(3):
        press(page, "1")
    expect(page.locator("#saved")).to_have_text("3 to save")
    page.unroute_all(behavior="ignoreErrors")


def test_an_input_for_one_image_never_answers_the_next(server, browser):
    with browser.new_context(has_touch=True) as context:
        page = context.new_page()
        page.goto(server.url + "#teach")
        green = page.locator(".choice", has_text="green")
        expected = {shown(page): "green"}
        green.click()
        shown(page)
        page.mouse.down(click_count=2)  # However slow a double click is.
        page.mouse.up(click_count=2)
        page.keyboard.press("Space")
        page.keyboard.press("Enter")

        expected[shown(page)] = "red"
        page.evaluate(f"""async () => {{
          for (const key of "11s") {{ ({KEY})([key, ""]); await Promise.resolve(); }}
        }}""")

        # The second tap of two lands on whatever has come to be there: here, Undo.
        expected[shown(page)] = "green"
        page.evaluate("""async () => {
          const tap = (target) => target.dispatchEvent(
            new PointerEvent("click", { pointerType: "touch", detail: 1, bubbles: true, cancelable: true }));
          tap(document.querySelectorAll(".choice")[1]);
          await Promise.resolve();
          tap(document.querySelector(".last button"));
        }""")
        shown(page)
        saved(page)
        assert server.labels() == expected
        assert {each.action for each in server.project.history()} == {"label"}


def test_no_label_is_taken_without_a_picture_and_the_picture_comes_back(server, page):
    page.route("**/images/**", lambda route: route.abort())
    page.goto(server.url + "#teach")
    expect(page.get_by_text("It takes no label until it is here")).to_be_visible()
    page.keyboard.press("1")
    page.locator(".choice").first.click(force=True)
    page.unroute("**/images/**")
    name = press(page, "2")
    saved(page)
    assert server.labels() == {name: "green"}


def test_every_class_can_be_found_or_added_on_a_dark_phone(tmp_path, index, page):
    spelled = {
        "rust": "rust",
        "leaf": "leaf",
        "cooper's": "Cooper’s hawk",
        "black rot": "black-rot",
        "great owl": "great horned owl",
        "weissdorn": "Weißdorn",
        "rodrev": "rødrev",
        "los": "łoś",
        "c": "C",
        "c+": "C+",
        "onerror": HOSTILE,
        "none": "None of these",
    }
    leaves = [f"leaf spot {number}" for number in range(9)]
    names = ["x" * 120, "rust mite", *leaves, *reversed([*spelled.values()][:-1])]
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    with serving(tmp_path, index, names) as server:
        page.goto(server.url + "#teach")
        first = shown(page)
        assert page.locator(".choice").count() == 10
        for typed, name in spelled.items():
            page.get_by_label("Find a class").fill(typed)
            assert page.locator(".choice.marked .name").inner_text() == name
        page.get_by_label("Find a class").fill("leaf")
        assert page.locator(".choice").count() == 10
        page.get_by_label("Find a class").fill("onerror")
        press(page, "Enter")
        second = shown(page)
        page.get_by_label("Find a class").fill("scab")
        page.keyboard.press("Enter")  # A slip of the fingers adds no class.
        button(page, "Add the class “scab”").click()
        expect(page.locator(".last")).to_contain_text("Labelled “scab”")
        saved(page)
        assert server.labels() == {first: HOSTILE, second: "scab"}
        for part in (page.locator(".frame"), button(page, "Skip"), button(page, "Undo")):
            expect(part).to_be_in_viewport(ratio=1)
        for view, landmark in (("Teach", ".similar"), ("Audit", ".counts"), ("History", ".history")):
            page.get_by_role("link", name=view, exact=True).click()
            expect(page.locator(landmark)).to_contain_text(HOSTILE)
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 60


def test_a_token_signs_in_from_the_address_or_the_form(tmp_path, index, page):
    with serving(tmp_path, index, token="a secret; with signs", ticket="once") as server:
        page.goto(server.url + "?token=once#teach")
        expect(page.locator(".frame img")).to_have_js_property("naturalWidth", 48)
        assert page.url == server.url + "#teach"
        page.context.clear_cookies()
        page.goto(server.url + "?token=once#teach")
        page.get_by_label("token").fill("wrong")
        button(page, "Use token").click()
        expect(page.get_by_role("alert")).to_contain_text("Not accepted")
        page.get_by_label("token").fill("a secret; with signs")
        page.keyboard.press("Enter")
        shown(page)
