import pytest
import tiny
from playwright.sync_api import expect
from web import jpeg, running

from ratta import Classifier, Index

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


def test_upload_by_keyboard_and_read_the_evidence(page, server, classifier):
    page.on("filechooser", lambda _: None)  # Or the key could be pressed before the browser is listening.
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.url)
    for _ in range(3):
        page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files([file("<u>mine.jpg", jpeg()), file("broken.jpg", b"broken")])
    good, broken = page.locator(".card").nth(0), page.locator(".card").nth(1)
    expect(broken).to_contain_text("not an image")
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
        "new DragEvent('drop', { dataTransfer })",
        "new ClipboardEvent('paste', { clipboardData: dataTransfer })",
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


def test_errors_in_words(page, classifier, monkeypatch):
    with running(classifier, token="hush") as server:
        page.goto(server.url)
        page.locator("#files").set_input_files(file("a.jpg", jpeg()))
        expect(page.get_by_role("alert")).to_contain_text("needs its token")
        page.get_by_label("token").fill("hush")
        page.locator("#files").set_input_files(file("a.jpg", jpeg()))
        expect(page.locator(".card")).to_have_count(1)
        monkeypatch.setenv("RATTA_MAX_BODY_MB", "0.01")
        page.locator("#files").set_input_files(file("a.jpg", bytes(2_000_000)))
        expect(page.get_by_role("alert")).to_contain_text("over the limit")
    page.locator("#files").set_input_files(file("a.jpg", jpeg()))
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_the_openapi_page_works_offline(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator("body")).to_contain_text("/zero-shot-image-classification")
