"""Several classes an image, and classes in a tree, on the page."""

from playwright.sync_api import expect
from reviewing import button, press, saved, serving, shown, truth


def listed(server, class_id):
    server.review.settled()
    asked = {"start": 0, "stop": 100, "class": class_id, "labelled": "yes"}
    reply = server.client.get("api/browse", params=asked).json()
    assert reply["counts"].get(str(class_id), 0) == reply["total"]
    return {each["source"][-7:] for each in reply["tiles"]}


def test_keys_toggle_classes_and_enter_confirms_the_set(tmp_path, index, page):
    with serving(tmp_path, index, several=True) as server:
        page.goto(server.url + "#teach")
        shown(page)
        for key in "3212":
            page.keyboard.press(key)
        assert server.labels() == {}
        both = press(page, "Enter")
        empty = press(page, "Enter")
        saved(page)
        assert server.labels() == {both: "red;blue", empty: "none of these"}
        assert [listed(server, class_id) for class_id in range(4)] == [{empty}, {both}, set(), {both}]

        page.goto(server.url + "#browse?class=3&labelled=yes")
        page.locator(".tile.given .answer", has_text="red; blue").click()
        expect(page.locator('dialog [aria-pressed="true"] .name')).to_have_text(["red", "blue"])
        page.locator("dialog .choice", has_text="red").click()
        button(page, "Confirm “blue”").click()
        expect(page.locator("dialog .verdict")).to_have_text("blue, labelled by a person")
        saved(page)
        assert server.labels()[both] == "blue"
        cards = server.client.get("api/classes").json()["classes"]
        assert [each["taught"] for each in cards] == [0, 0, 1]
        for path in ("status", "classes/possible", "classes/groups?id=3&count=2", "history"):
            assert server.client.get(f"api/{path}").is_success


def test_a_tree_is_made_by_dragging_and_labelled_at_any_level(server, page, pile):
    server.project.label({image: truth(image) for image in pile[:3]})
    page.goto(server.url + "#classes")
    button(page, "Move green").click()
    page.get_by_label("Group").fill("cool")
    page.keyboard.press("Enter")
    page.locator(".limb", has_text="blue").drag_to(page.locator(".limb", has_text="cool"))
    expect(page.get_by_role("region", name="blue")).to_contain_text("In cool · 1 label")
    cool = server.review.ledger.state().find("cool")

    page.get_by_role("link", name="Finish").click()
    page.get_by_label("Level").select_option("1")
    button(page, "Start").click()
    first = shown(page)
    expect(page.locator(".choice .name")).to_have_text(["cool", "red", "None of these"])
    press(page, "1")
    second = shown(page)
    button(page, "All").click()
    button(page, "The classes in cool").click()
    page.locator(".tree .choice", has_text="green").click()
    expect(page.locator(".last")).to_contain_text("green")
    saved(page)
    assert server.labels() == {each.name: truth(each) for each in pile[:3]} | {first: "cool", second: "green"}
    assert listed(server, cool) == {first, second, pile[1].name, pile[2].name}
    assert listed(server, 3) == {pile[2].name}
    for path in ("status", "classes", "classes/possible", "classes/groups?id=3&count=2"):
        assert server.client.get(f"api/{path}").is_success
