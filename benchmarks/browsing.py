"""How quick the Browse view of `ratta review` is on a large archive, over HTTP and in Chromium.

Give it an index that teaching.py has built. That has no thumbnails, so their cost is not measured.
"""

import argparse
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from shutil import which
from statistics import median

import httpx
import uvicorn
from playwright.sync_api import expect, sync_playwright
from tables import print_table

from ratta import Project
from ratta._encoders.runtime import Runtime
from ratta._server.gate import Access
from ratta._server.review.app import build_app
from ratta._workflows.review.session import Review

ROUNDS = 9
PAGE = 100
WINDOW = {"width": 1400, "height": 850}
PATIENCE_SECONDS = 300
TIME_A_KEY = """(key) => new Promise((resolve) => {
  const started = performance.now();
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const look = () => document.querySelector(".tile.given")
    ? resolve(performance.now() - started) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def over_http(client: httpx.Client, size: int) -> dict[str, float]:
    """Each round asks for something new, so that no filter comes from the cache."""

    def page(start: int = 0, **query: object) -> dict:
        reply = client.get("/api/browse", params={"start": start, "stop": start + PAGE} | query)
        return reply.raise_for_status().json()

    first = milliseconds(page)
    ids = [tile["id"] for tile in page()["tiles"]]
    kinds = {
        "A page of 100 tiles": lambda at: page(at * size // ROUNDS),
        "A score range, least sure first": lambda at: page(order="least", low=at + 1),
        "A file name": lambda at: page(name=str(at)),
        "More like this": lambda at: page(like=ids[at]),
        "The evidence": lambda at: client.get(f"/api/browse/evidence?image={ids[at]}").raise_for_status(),
    }
    return {"The first page, once, ms": first} | {
        f"{name}, ms": median(milliseconds(partial(ask, at)) for at in range(ROUNDS))
        for name, ask in kinds.items()
    }


def in_chromium(url: str, size: int) -> dict[str, float]:
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium") or which("chromium-browser"))
        page = browser.new_page(viewport=WINDOW)
        page.goto(f"{url}#browse?at={size // 2}")
        expect(page.locator(f'.tile[data-id][aria-posinset="{size // 2 + 1}"]')).to_be_in_viewport()
        figures = {"Tiles in the DOM": float(page.locator(".tile").count())}

        def to_the_end() -> None:
            page.keyboard.press("End")
            expect(page.locator(f'.tile[data-id][aria-posinset="{size}"]')).to_be_focused()

        def select_all() -> None:
            page.keyboard.press("a")
            expect(page.get_by_text(f"Label {size:,} images as")).to_be_visible()

        page.keyboard.press("g")
        figures["To the last image, once, ms"] = milliseconds(to_the_end)
        figures["Select all, once, ms"] = milliseconds(select_all)
        page.keyboard.press("Escape")
        for key in ("Space", "Shift+ArrowUp"):
            page.keyboard.press(key)
        expect(page.get_by_label("Label the selection")).to_be_visible()
        figures["From a key to a row's labels on the tiles, once, ms"] = page.evaluate(TIME_A_KEY, "1")
        expect(page.locator("#saved")).to_have_text("all saved")
        browser.close()
    return figures


def measure(file: Path) -> dict[str, float]:
    project = Project(file, Runtime())
    size = len(project.snapshot().images)
    review = Review(project)
    review.settled()
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    server = uvicorn.Server(uvicorn.Config(build_app(review, Access()), log_level="error"))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    with httpx.Client(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False) as client:
        client.get("/api/state").raise_for_status()
        figures = {"Images": size} | over_http(client, size) | in_chromium(url, size)
    server.should_exit = True
    thread.join()
    review.close()
    return figures


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("index", type=Path, help="such as benchmarks/work/teaching-100000")
    options.add_argument("--classes", default="apple,banana,cherry,grape,lemon,mango,orange,peach,pear,plum")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        Project.create(Path(scratch, "project"), arguments.classes.split(","), arguments.index)
        measured = measure(Path(scratch, "project"))
    print_table([["", "Measured"], *([name, f"{figure:,.0f}"] for name, figure in measured.items())])
