import socket
import threading
import time
from contextlib import contextmanager

import pytest
import tiny
import uvicorn
from playwright.sync_api import expect
from web import jpeg, running

from ratta import Classifier, Index, Project
from ratta._encoders.runtime import Runtime
from ratta._server.app import build_app
from ratta._server.gate import Access
from ratta._server.service import Service

NAME = "<img src=x onerror=alert(1)>red"
CAPTION = '"><script>alert(2)</script><b>bold</b>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory, siglip):
    folder = tmp_path_factory.mktemp("page")
    for path in tiny.write_pictures(folder / "pile", 24):
        path.with_suffix(".txt").write_text(CAPTION)
    index = Index.open(folder / "index", create=True, model=siglip)
    index.add(folder / "pile")
    return Classifier({NAME: ["the <i>red</i> thing"], "blue": ["the blue thing"]}, index)


@pytest.fixture(scope="module")
def server(classifier):
    with running(classifier) as client:
        yield client


def file(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


@contextmanager
def listening(service, port=0):
    """Gives the port. Unlike `running`, it can come back on the same one, and follows changes."""
    server = uvicorn.Server(uvicorn.Config(build_app(service, Access(), 64), log_level="error"))
    stopped = threading.Event()
    with socket.create_server(("127.0.0.1", port)) as listener:
        threads = [
            threading.Thread(target=server.run, args=[[listener]], daemon=True),
            threading.Thread(target=service.follow, args=[0.1, stopped], daemon=True),
        ]
        for thread in threads:
            thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            stopped.set()
            for thread in threads:
                thread.join()


def tab(page, name):
    page.get_by_role("link", name=name).click()


def test_upload_by_keyboard_and_read_the_evidence(page, server, classifier):
    page.on("filechooser", lambda _: None)  # Or the key could be pressed before the browser is listening.
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.url)
    expect(page.locator("header")).to_contain_text("24 unlabelled images")
    for _ in range(3):
        page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files([file("<u>mine.jpg", jpeg()), file("broken.jpg", b"broken")])
    good, broken = page.locator(".card").nth(0), page.locator(".card").nth(1)
    expect(broken).to_contain_text("not an image")
    expect(page.locator("#status")).to_have_text("1 classified, 1 unreadable.")
    expect(good.locator("h2")).to_have_text(classifier.predict(jpeg()).label)
    for text in (NAME, CAPTION, "the <i>red</i> thing", "<u>mine.jpg", "First answer"):
        expect(good).to_contain_text(text)
    assert (
        good.locator("img.thumb").first.evaluate("(image) => image.decode().then(() => image.naturalWidth)")
        > 0
    )
    assert page.locator("main :is(b, i, u, script)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    "event",
    [
        "new DragEvent('drop', { dataTransfer, bubbles: true })",
        "new ClipboardEvent('paste', { clipboardData: dataTransfer, bubbles: true })",
    ],
)
def test_drop_and_paste(page, server, event):
    page.goto(server.url)
    script = "(bytes) => { const dataTransfer = new DataTransfer();"
    script += "dataTransfer.items.add(new File([new Uint8Array(bytes)], 'given.jpg'));"
    page.evaluate(f"{script} document.dispatchEvent({event}); }}", list(jpeg()))
    expect(page.locator(".card")).to_contain_text("Evidence for")


def test_the_classes_weakest_first(page, server, monkeypatch):
    monkeypatch.setattr("ratta._server.page._CLASSES_AT_ONCE", 1)
    page.goto(server.url)
    page.get_by_role("link", name="What to collect").click()
    page.get_by_role("button", name="Show more").click()
    weakest_first = sorted(server.service.snapshot.coverage, key=lambda each: each.support)
    expect(page.locator(".class h2")).to_have_text([each.label for each in weakest_first])
    assert page.locator(".class img.thumb").count() > 0


def test_a_folder_is_classified_without_its_hidden_files_and_side_cars(page, server, tmp_path):
    pictures = ["trip/a.jpg", "trip/day 2/deep/b.JPG"]
    others = [".b.jpg", "._a.jpg", ".cache/c.jpg", "@eaDir/d.jpg", "a.thm", "day 2/b.xmp"]
    # Chromium lists a folder a hundred entries at a time.
    others += [f"{at}.txt" for at in range(120)]
    for name in [*pictures, *(f"trip/{each}" for each in others)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(jpeg())
    page.goto(server.url)
    tab(page, "What to collect")
    browser = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(tmp_path / "trip")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 50, "data": dragged})
    expect(page.locator("#status")).to_have_text("2 classified.")
    expect(page.locator("main")).to_contain_text("Passed over 122 files")
    page.locator("#folder").set_input_files(tmp_path / "trip")
    expect(page.locator("#status")).to_have_text("4 classified.")
    names = page.locator(".card").evaluate_all("(all) => all.map((card) => card.dataset.name)")
    assert names == [*(each.replace(".", " (2).") for each in pictures), *pictures]


def test_failures_are_counted_once_kept_and_retried(page, classifier):
    service = Service(classifier)
    sent = []

    def hold_the_fifth(route):
        sent.append(route)
        if len(sent) != 5:
            route.continue_()

    page.route("**/page/card", hold_the_fifth)
    with listening(service) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        page.locator("#files").set_input_files([file(f"{at}.jpg", jpeg(seed=at)) for at in range(20)])
        expect(page.locator("#status")).to_have_text("Classifying 5 of 20…")
        while len(sent) < 5:
            page.wait_for_timeout(10)
    sent[4].continue_()
    for view in ("Classify", "What to collect", "Classify"):
        tab(page, view)
        expect(page.get_by_role("alert")).to_contain_text(["4 classified, 16 failed: the server cannot be"])
        expect(page.get_by_role("alert")).to_have_count(1)
    expect(page.get_by_text("16 failed")).to_have_count(1)
    expect(page.locator(".card")).to_have_count(4)
    with listening(service, port):
        expect(page.locator("#status")).to_have_text("20 classified.")
        expect(page.locator(".card > figure figcaption")).to_have_text([f"{at}.jpg" for at in range(20)])
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_frozen_server_is_told_until_it_answers(page, server):
    page.add_init_script(
        "const within = AbortSignal.timeout; AbortSignal.timeout = () => within.call(AbortSignal, 2000)"
    )
    page.route("**/page/state", lambda route: None, times=1)
    page.goto(server.url)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_header_and_the_classes_follow_the_index_and_the_project(page, siglip, pile, tmp_path):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    index.add(pile[:6])
    project = Project.create(tmp_path / "colours.ratta", ["red", "blue"], index)
    opened = Project(tmp_path / "colours.ratta", Runtime(backend="torch"))
    service = Service(opened.classifier())
    with listening(service) as port:
        page.goto(f"http://127.0.0.1:{port}/#classes")
        expect(page.locator("header")).to_contain_text("6 unlabelled images")
        expect(page.locator(".class")).to_have_count(2)
        before = page.locator("main").text_content()
        index.add(pile[6:20])
        expect(page.locator("header")).to_contain_text("20 unlabelled images")
        expect(page.locator("main")).not_to_have_text(before)
        project.add_class("green")
        expect(page.locator(".class")).to_have_count(3)
        tab(page, "Classify")
        for label in ("green", "blue"):
            served = service.snapshot
            deadline = time.monotonic() + 60
            project.label({pile[0]: label})
            while service.snapshot is served and time.monotonic() < deadline:
                page.wait_for_timeout(20)
            page.locator("#files").set_input_files(pile[0])
            expect(page.locator("#status")).to_contain_text(f".png: {label}.")


def test_the_token_is_confirmed_and_its_errors_go(page, classifier):
    with running(classifier, token="hush") as server:
        page.goto(server.url)
        page.locator("#files").set_input_files(file("a.jpg", jpeg()))
        expect(page.get_by_role("alert")).to_contain_text("needs its token")
        tab(page, "What to collect")
        expect(page.locator("main")).to_contain_text("once the token is given")
        for wrong in ("wrong", "тихо"):
            page.get_by_label("token").fill(wrong)
            page.keyboard.press("Enter")
            expect(page.locator("form")).to_contain_text("not this server's token")
        expect(page.locator("header")).not_to_contain_text("24 unlabelled images")
        page.get_by_label("token").fill("hush")
        page.get_by_role("button", name="Use token").click()
        expect(page.locator("form")).to_contain_text("The token was accepted")
        expect(page.locator("header")).to_contain_text("24 unlabelled images")
        expect(page.locator(".class")).to_have_count(2)
        expect(page.locator("#status")).to_contain_text("1 classified. a.jpg")
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_refused_file_is_named_with_its_cause(page, server, monkeypatch):
    monkeypatch.setenv("RATTA_MAX_BODY_MB", "0.01")
    page.goto(server.url)
    page.locator("#files").set_input_files(file("large.jpg", bytes(2_000_000)))
    expect(page.get_by_role("alert")).to_contain_text("over the limit")
    expect(page.get_by_role("alert")).to_contain_text("large.jpg")
    page.get_by_role("button", name="Retry").press("Enter")
    expect(page.locator("#status")).to_be_focused()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_missing_thumbnails_say_so(page, server, monkeypatch):
    monkeypatch.setattr(server.service.snapshot.setup, "thumbnails", lambda ids: {})
    page.goto(server.url)
    page.locator("#files").set_input_files(file("a.jpg", jpeg()))
    expect(page.locator(".card .thumb").first).to_have_text("No thumbnail")
    tab(page, "What to collect")
    expect(page.locator(".class .thumb").first).to_have_text("No thumbnail")


def test_the_openapi_page_works_offline(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator("body")).to_contain_text("/zero-shot-image-classification")
