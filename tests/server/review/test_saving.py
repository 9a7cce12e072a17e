"""No answer is lost or overwritten: with the server gone, in two tabs, and through undo."""

from playwright.sync_api import expect
from reviewing import answer_rightly, button, press, saved, shown, truth, until


def test_answers_outlive_the_server_and_the_tab(server, two_tabs):
    page, other = two_tabs
    page.goto(server.url + "#teach")
    other.goto(server.url + "#history")
    shown(page)
    saved(other)
    server.stop()
    names = [answer_rightly(page) for _ in range(2)]
    expect(page.get_by_role("alert")).to_contain_text("2 answers are kept in this browser")
    expect(other.locator("#saved")).to_have_text("2 unsaved in another tab")
    page.close()
    server.start()
    expect(other.locator(".top")).to_contain_text("2 taught")
    saved(other)
    assert server.labels() == {name: truth(name) for name in names}


def test_what_is_too_large_for_local_storage_outlives_the_tab(server, two_tabs):
    page, other = two_tabs
    page.goto(server.url + "#teach")
    shown(page)
    page.evaluate("""() => { for (let size = 2 ** 22; size >= 1; size /= 2) {
      try { localStorage.setItem(`filler ${size}`, "x".repeat(size)); } catch {} } }""")
    page.route("**/api/labels", lambda route: route.abort())
    name = press(page, "3")
    kept = "import('./static/review/storage.js').then((storage) => storage.names('ratta-'))"
    until(lambda: page.evaluate(kept))
    assert not [key for key in page.evaluate("Object.keys(localStorage)") if key.startswith("ratta-")]
    page.close()
    other.goto(server.url + "#history")
    expect(other.locator(".top")).to_contain_text("1 taught")
    assert server.labels() == {name: "blue"}


def test_an_undo_is_kept_when_the_server_dies_before_its_reply(server, page):
    page.goto(server.url + "#teach")

    def lose_the_reply(route):
        route.fetch()
        server.stop()
        route.abort()

    page.route("**/api/labels", lose_the_reply, times=1)
    name = press(page, "1")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert server.labels() == {name: "red"}
    page.keyboard.press("u")
    server.start()
    saved(page)
    assert server.labels() == {}


def test_two_tabs_overwrite_nothing_unknowingly(server, two_tabs):
    mine, theirs = two_tabs
    for page in two_tabs:
        page.goto(server.url + "#teach")
    assert shown(mine) == shown(theirs)
    for page in two_tabs:
        name = press(page, "2")
        saved(page)
    mine.keyboard.press("u")
    assert press(mine, "1") == name
    expect(mine.get_by_role("alert")).to_contain_text("Someone else has given this “green”")
    expect(mine.locator("#saved")).to_have_text("1 not saved")
    theirs.reload()
    expect(theirs.locator("#saved")).to_have_text("1 unsaved in another tab")
    expect(theirs.get_by_role("alert")).to_have_count(0)
    assert server.labels() == {name: "green"}
    button(mine, "Use mine").click()
    saved(mine)
    assert server.labels() == {name: "red"}

    second = shown(mine)
    server.project.label({next(e.id for e in server.project.answers() if e.image.endswith(second)): "blue"})
    press(mine, "1")
    button(mine, "Keep theirs").click()
    saved(mine)
    assert server.labels() == {name: "red", second: "blue"}


def test_any_change_is_undone_and_redone_from_the_history(server, page, pile):
    project = server.project
    first = project.label({pile[0]: "red", pile[1]: "green"})
    removal = project.remove_class("green")
    addition = project.add_class("grey")
    project.label({pile[2]: "blue"})
    page.goto(server.url + "#history")
    button(page, f"Undo change {removal.id}").click()
    expect(page.get_by_role("alert")).to_contain_text(f"undo change {addition.id} first")
    for change in (addition, removal, first):
        button(page, f"Undo change {change.id}").click()
        expect(button(page, f"Redo change {change.id}")).to_be_visible()
    assert server.labels() == {pile[2].name: "blue"}
    button(page, f"Redo change {first.id}").click()
    expect(button(page, f"Undo change {first.id}")).to_be_visible()
    assert server.labels() == {path.name: truth(path) for path in pile[:3]}
