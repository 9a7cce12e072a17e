"""The Audit view, and that nothing else shows or overwrites what an audit has drawn."""

from math import ceil, floor

from playwright.sync_api import expect
from reviewing import CAPTION, NAMES, answer_rightly, button, press, saved, shown, truth, until

from ratta._project.asking import Asker


def test_an_audit_hides_the_answer_and_then_gives_figures(server, page, pile):
    server.project.label({image: truth(image) for image in pile[:12]} | {pile[0]: "blue"})
    page.goto(server.url + "#audit")
    expect(page.locator("h2").first).to_have_text("Its accuracy is not yet known")
    page.get_by_label("random images").fill("4")
    page.keyboard.press("Enter")
    shown(page)
    assert "%" not in page.inner_text("main")
    assert page.locator(".marked, .similar").count() == 0
    answer_rightly(page)
    skipped = press(page, "s")
    saved(page)
    page.reload()
    expect(page.locator("#left")).to_have_text("2 images to go.")
    answer_rightly(page)
    press(page, "0")
    expect(page.locator("main")).to_contain_text("rests on 3 random images")
    status = server.project.status()
    assert (status.taught, status.audited, status.skipped) == (12, 3, 1)
    low, high = floor(status.accuracy.low), ceil(status.accuracy.high)
    expect(page.locator("#accuracy")).to_contain_text(f"between {low}% and {high}% right")
    expect(page.locator("#overall")).to_contain_text(f"Between {floor(status.overall.low)}% and")
    recall = status.classes["red"].recall
    expect(page.locator(".counts tbody td").nth(3)).to_contain_text(
        f"{floor(recall.low)} to {ceil(recall.high)}"
    )
    expect(page.locator("#advice")).to_have_text(status.advice)
    expect(page.locator("main")).to_contain_text("none of these taken for")
    assert page.locator(".counts tbody th").all_inner_texts() == [*NAMES, "none of these"]

    before = server.labels()
    suspect = page.locator(".suspect", has_text="Labelled blue")
    button(suspect, "Change it").click()
    saved(page)
    assert server.labels() == before | {pile[0].name: "red"}
    page.keyboard.press("u")
    button(suspect, "Leave it").click()
    saved(page)
    assert server.labels() == before
    assert "blue" not in [each.label for each in server.project.status().suspects]
    button(page, "Answer the 1 passed over").click()
    assert answer_rightly(page) == skipped
    expect(page.locator("main")).to_contain_text("rests on 4 random images")


def test_a_card_whose_image_an_audit_draws_is_withdrawn(server, page):
    page.goto(server.url + "#teach")
    shown(page)
    page.get_by_role("link", name="Audit").click()
    page.get_by_label("random images").fill("36")
    page.keyboard.press("Enter")
    expect(page.locator("[data-purpose=audit]")).to_be_visible()
    page.get_by_role("link", name="Teach").click()
    expect(page.get_by_text("No image is left")).to_be_visible()
    expect(page.locator(CAPTION)).to_have_count(0)
    page.get_by_role("link", name="Audit").click()
    button(page, "Release them").click()
    page.get_by_role("link", name="Find more of blue").click()
    expect(page.locator("[data-purpose=find] .why")).to_contain_text('to be "blue"')
    assert server.review.ledger.state().drawn == set()


def test_a_draw_from_elsewhere_withdraws_the_card_on_show(server, page):
    page.goto(server.url + "#teach")
    shown(page)
    server.project.next(36, audit=True)
    expect(page.get_by_role("alert")).to_contain_text("withdrawn")
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No image is left")).to_be_visible()
    assert server.labels() == {}


def test_only_a_blind_answer_reaches_a_drawn_image(server):
    answered, waiting = (each.id for each in server.project.next(2, audit=True))
    free = next(each.id for each in server.project.answers() if each.id not in (answered, waiting))

    def mark(key, images, **fields):
        return server.post("labels", key=key, images=images, **{"action": "label", "class_id": 2, **fields})

    assert mark("a", {answered: None}, purpose="audit", class_id=1).is_success
    for action in ("label", "clear", "skip"):
        for images in ({answered: 1}, {waiting: None}):
            assert "only the audit" in mark(action, images, action=action).json()["error"]
    assert mark("b", {answered: 1, waiting: None, free: None}, purpose="verify").json()["withheld"] == 2
    state = server.review.ledger.state()
    assert (state.audited, state.taught, state.skipped) == ({answered: 1}, {free: 2}, set())
    server.review.ledger.label(dict.fromkeys(server.project.samples([waiting]), 1))
    server.project.undo()
    assert waiting not in server.client.get("api/history").text
    server.review.settled()
    for image in (answered, waiting):
        reply = server.client.get("api/browse/evidence", params={"image": image}).json()
        assert (reply["card"], reply["tile"]["guess"]) == (None, None)


def test_an_answer_that_lands_while_cards_are_fetched_draws_no_other_image(server, monkeypatch):
    until(lambda: server.review.is_whole)
    assert server.post("audit", count=3).json() == {"drawn": 3}
    first, *others = (card["id"] for card in server.post("questions", kind="audit").json()["cards"])
    ask = Asker.audit_questions

    def after_a_skip(*arguments):
        server.project.skip(first)
        return ask(*arguments)

    monkeypatch.setattr(Asker, "audit_questions", after_a_skip)
    assert [card["id"] for card in server.post("questions", kind="audit").json()["cards"]] == others
