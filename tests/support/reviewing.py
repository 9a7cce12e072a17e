"""A real review server on a thread, for the tests of its page."""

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
expect.set_options(timeout=30_000)


def truth(image):
    """The class of a picture from `tiny.write_pictures`."""
    return NAMES[int(Path(image).stem) % len(NAMES)]


class Server:
    """It can be stopped, and started on the same port. `project` sees the file as another process would."""

    def __init__(self, file, sources=None, **access):
        self.file = file
        self.project = Project.open(file)
        self.port = 0
        self._access = Access(**access)
        self.start(sources)

    def start(self, sources=None):
        self.review = Review(Project(self.file, Runtime(backend="torch")), sources)
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self._server = uvicorn.Server(uvicorn.Config(build_app(self.review, self._access), log_level="error"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        while not self._server.started:
            time.sleep(0.01)

    def stop(self):
        self.client.close()
        self._server.should_exit = True
        self._thread.join()
        self.review.close()

    def labels(self):
        """Those that people gave, by file name."""
        return {Path(each.image).name: each.label for each in self.project.answers() if each.by == "person"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def serving(folder, index, names=NAMES, **access):
    Project.create(folder / "colours.ratta", names, index)
    return Server(folder / "colours.ratta", **access)


def saved(page):
    expect(page.locator("#saved")).to_have_text("all saved")
