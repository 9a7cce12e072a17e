"""A real review server on a thread, and the moves of a user on its page."""

import socket
import threading
import time
from pathlib import Path

import httpx
import tiny
import uvicorn
from playwright.sync_api import expect

from ratta import Project
from ratta._encoders.runtime import Runtime
from ratta._server.gate import Access
from ratta._server.review.app import build_app
from ratta._workflows.review.session import Review

NAMES = list(tiny.COLOURS)
PHONE = {"width": 390, "height": 700}
CAPTION = ".deck.asking > figure > figcaption"
expect.set_options(timeout=30_000)


def truth(image):
    """Return the class of a picture from `tiny.write_pictures`."""
    return NAMES[int(Path(image).stem) % len(NAMES)]


def until(get, holds=bool):
    deadline = time.monotonic() + 90
    while not holds(found := get()):
        assert time.monotonic() < deadline, found
        time.sleep(0.03)
    return found


class Server:
    """It can be stopped, and started on the same port. `project` sees the file as another process would."""

    def __init__(self, file, sources=None, ticket=None, **access):
        self.file = file
        self.project = Project.open(file, backend="torch")
        self.port = 0
        self._ticket = ticket
        self._access = Access(**access)
        self.start(sources)

    def start(self, sources=None):
        self.review = Review(Project(self.file, Runtime(backend="torch")), sources)
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        app = build_app(self.review, self._access, self._ticket)
        self._server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        # Plain HTTP needs no certificates, and loading them is most of a client's cost.
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        until(lambda: self._server.started)

    def stop(self):
        self.client.close()
        self._server.should_exit = True
        self._thread.join()
        self.review.close()

    def post(self, path, **body):
        return self.client.post(f"api/{path}", json={"project": self.review.project.key, **body})

    def labels(self):
        """Return the labels that people gave, by file name."""
        state, sources = self.project.ledger.state(), self.project.ledger.labelled_sources()
        labels = {**state.taught, **state.audited}
        return {Path(sources[key]).name: state.name_of(label) for key, label in labels.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def serving(folder, index, names=NAMES, several=False, **access):
    Project.create(folder / "colours.ratta", names, index, several=several)
    return Server(folder / "colours.ratta", **access)


def saved(page):
    expect(page.locator("#saved")).to_have_text("all saved")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shown(page):
    """Return the name of the image that is being asked about, once it has been seen and takes an answer."""
    page.wait_for_selector(".deck[data-ready]")
    return page.inner_text(CAPTION)


def press(page, key):
    """Answer the image on show with a key, and return its name."""
    name = shown(page)
    page.keyboard.press(key)
    expect(page.locator(CAPTION, has_text=name)).to_have_count(0)
    return name


def answer_rightly(page):
    return press(page, str(1 + NAMES.index(truth(shown(page)))))
