"""Sites, times, bursts and small details on the page."""

from pathlib import Path

import pytest
import tiny
from playwright.sync_api import expect
from retagging import retag
from reviewing import button, saved, serving

from ratta import Index
from ratta._encoders.models.first_stage import FOLDER_VARIABLE


@pytest.fixture(scope="module")
def traps(tmp_path_factory, siglip):
    """Two sites, each with a burst of three on its second day, and then one on its first."""
    folder = tmp_path_factory.mktemp("traps")
    for start, site in ((0, "north"), (10, "south")):
        for at, path in enumerate(tiny.write_pictures(folder / site, 6, start=start)):
            retag(path, taken=f"2025:05:0{2 - at // 3} 12:00:0{at}")
    index = Index.open(folder / ".index", create=True, model=siglip, backend="torch")
    index.add(folder, bursts=True)
    return index


def numbers(server, **query):
    server.review.settled()
    reply = server.client.get("api/browse", params={"start": 0, "stop": 99} | query).json()
    return [int(Path(each["source"]).stem) for each in reply["tiles"]]


def test_a_burst_is_one_look_and_one_key(tmp_path, traps, page):
    with serving(tmp_path, traps) as server:
        page.goto(server.url + "#teach")
        frames = page.locator(".deck[data-ready] .check")
        expect(frames).to_have_count(3)
        names = frames.evaluate_all("all => all.map((each) => each.ariaLabel)")
        assert [int(name[:3]) % 10 for name in names] in ([0, 1, 2], [3, 4, 5])
        for key in "zn":
            page.keyboard.press(key)
        expect(page.locator("dialog h2")).to_have_text(names[1])
        page.keyboard.press("Escape")
        page.keyboard.press("2")
        expect(page.locator(".last")).to_contain_text("Labelled “green”")
        saved(page)
        given = {Path(each.image).name: each.label for each in server.project.answers() if each.by != "model"}
        assert given == dict.fromkeys(names, "green")
        expect(frames).to_have_count(3)
        assert not set(frames.evaluate_all("all => all.map((each) => each.ariaLabel)")) & set(names)

        page.get_by_role("link", name="Browse").click()
        page.get_by_label("Site").select_option("south")
        page.get_by_label("Last day").fill("2025-05-01")
        expect(page.locator("#total")).to_have_text("3 images")
        page.locator(".tile .answer").first.click()
        expect(page.locator("dialog figcaption").first).to_contain_text("south · 2025-05-01 12:00:03")
        button(page, "Where it looked").click()
        expect(page.locator(".heat")).to_have_js_property("naturalWidth", 48)
        assert numbers(server, since="2025-05-02") == [0, 1, 2, 10, 11, 12]
        assert numbers(server, site="north", order="taken") == [3, 4, 5, 0, 1, 2]

        (drawn,) = server.project.next(1, audit=True)
        tiles = server.client.get("api/browse", params={"start": 0, "stop": 99}).json()["tiles"]
        hidden = {each["id"]: None for each in tiles if each["guess"] is None}
        assert (len(hidden), drawn.id in hidden) == (3, True)
        assert server.post("labels", key="a", action="label", class_id=1, images=hidden).status_code == 400
        server.project.label({drawn.id: "red"})
        page.goto(server.url + "#audit")
        expect(page.locator(".sites tbody tr")).to_have_count(2)


def test_the_oddest_image_comes_first_and_a_drawn_one_has_no_map(tmp_path, siglip, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tiny.save_dinov2(tmp_path / "dinov2")))
    for seed in range(9):
        picture = tiny.picture("red", seed)
        if seed == 4:
            picture.paste("white", (20, 20, 26, 26))
        picture.save(tmp_path / f"{seed}.png")
    index = Index.open(tmp_path / ".index", create=True, model=siglip, backend="torch")
    index.add(list(tmp_path.glob("*.png")), detail=True)
    with serving(tmp_path, index) as server:
        assert numbers(server, order="odd")[0] == 4
        (drawn,) = server.project.next(1, audit=True)
        assert "is hidden" in server.client.get("api/browse/heat", params={"image": drawn.id}).json()["error"]
