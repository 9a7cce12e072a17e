"""From a goal to "Finished", through the one queue."""

from pathlib import Path

from playwright.sync_api import expect
from reviewing import NAMES, PHONE, button, press, saved, shown, truth

from ratta._project.questions import verify_questions


def answer_by_requests(server):
    """Do what the page does, until nothing is asked. Return the purposes met."""
    purposes = set()
    while cards := server.post("questions", kind="goal").json()["cards"]:
        for card in cards:
            purposes.add(card["purpose"])
            assert (card["likely"] is None) == (card["class_id"] is None) == (card["purpose"] == "audit")
            label = {"class_id": 1 + NAMES.index(truth(card["source"])), "purpose": card["purpose"]}
            sent = server.post("labels", key=card["id"], action="label", images={card["id"]: None}, **label)
            assert sent.is_success, sent.text
    return purposes


def test_a_goal_is_priced_set_and_reached(server, page):
    page.goto(server.url)
    accuracy = page.get_by_label("Accuracy in percent")
    expect(accuracy).to_have_value("95")
    accuracy.fill("0.9")
    expect(page.get_by_role("alert")).to_contain_text("give 90")
    accuracy.fill("80")
    page.get_by_label("A class that must not be missed").select_option(label="blue")
    price = server.project.forecast(accuracy=80, recall={"blue": 90}).looks_left
    expect(page.locator("#price")).to_contain_text(f"about {price} more looks")
    button(page, "Remove the goal for blue").click()
    accuracy.press("Enter")
    press(page, str(1 + NAMES.index(truth(shown(page)))))
    expect(page.locator("#left")).to_contain_text("1 look so far, about")

    assert "audit" in answer_by_requests(server)
    expect(page.get_by_text("Finished")).to_be_visible()
    goal = server.project.status().goal
    assert (goal.accuracy, goal.met, goal.looks < 36) == (80, True, True)
    expect(page.locator(".statement")).to_have_text(goal.statement)
    button(page, "Export").click()
    expect(page.locator(".format").first).to_be_visible()


def test_a_grid_confirms_only_what_was_seen_and_not_marked(server, page, pile, monkeypatch):
    server.project.label({image: truth(image) for image in pile[:6]})
    server.project.goal()
    server.review.settled(afresh=True)

    def verify_all(count, snapshot, held):
        return verify_questions(snapshot, snapshot.assessment.standing.askable.nonzero()[0], held)

    monkeypatch.setattr(server.review.project, "questions", verify_all)
    blank, *_ = blues = [each for each in verify_all(0, server.review.snapshot, ()) if each.label == "blue"]
    page.route(f"**/{blank.id}/preview", lambda route: route.abort())
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    expect(page.locator(".verify[data-ready] h2")).to_have_text("Are these all “blue”?")
    for part in (page.locator(".check").last, button(page, "Undo")):
        expect(part).to_be_in_viewport(ratio=0.99)
    before = server.labels()
    for key in ("ArrowRight", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(button(page, "Confirm the other 7")).to_be_visible()
    page.evaluate("""async () => { for (const _ of "12") {
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
      await Promise.resolve();
    } }""")
    names = [Path(each.image).name for each in blues]
    assert shown(page) == names[0]
    saved(page)
    assert server.labels() == before | dict.fromkeys(names[2:9], "blue")
    assert set(server.review.ledger.state().purposes.values()) == {"verify"}

    page.keyboard.press("u")
    expect(page.locator('.verify[data-ready] [aria-pressed="true"]')).to_have_attribute(
        "data-id", blues[1].id
    )
    saved(page)
    assert server.labels() == before
    page.keyboard.press("Enter")
    assert [press(page, "3"), press(page, "1")] == names[:2]
    saved(page)
    assert server.labels()[names[1]] == "red"
