import json
import logging
import os
import random
import secrets
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest
import tiny
import web

from ratta import Index
from ratta._cli import main

hypothesis.settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")

# Started first, so that no worker is left alone with one of them at the end.
SLOWEST_FILES = (
    "test_real_model.py",
    "test_cluster.py",
    "test_backends.py",
    "test_faults.py",
    "test_server.py",
)


def pytest_configure(config):
    """Workers share the cores, so each takes one thread. They inherit this before they load torch."""
    if config.getoption("numprocesses", None):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(name, "1")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory, worker_id):
    folder = tmp_path_factory.mktemp("cache")
    if worker_id != "master":
        # Converting a model is slow, so the workers share that part of their caches.
        converted = tmp_path_factory.getbasetemp().parent / "graphs"
        converted.mkdir(exist_ok=True)
        (folder / "graphs").symlink_to(converted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RATTA_CACHE_DIR", str(folder))
        patch.setenv("RATTA_BACKEND", "torch")  # No model is converted unless a test names a back end.
        # No test may find a real account, or go looking for one.
        for name in [name for name in os.environ if name.startswith(("AWS_", "OPENAI_", "RAY_ADDRESS"))]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session", autouse=True)
def seeded_salts():
    """A project's salt decides which images it draws, so a test gets the same salts in every run."""
    seeded = cache(random.Random)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            secrets, "randbits", lambda bits: seeded(os.environ.get("PYTEST_CURRENT_TEST")).getrandbits(bits)
        )
        yield


@pytest.fixture(autouse=True)
def plain_logging():
    """Undo what the command does to the logger, so that `caplog` hears it."""
    logger = logging.getLogger("ratta")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("siglip"), "siglip")


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("clip"), "clip")


@pytest.fixture(scope="session", params=["siglip", "clip"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def pile(tmp_path_factory):
    return tiny.write_pictures(tmp_path_factory.mktemp("pile"), 36)


@pytest.fixture(scope="session")
def index(tmp_path_factory, siglip, pile):
    """Shared between tests, so never changed."""
    index = Index.open(tmp_path_factory.mktemp("index"), create=True, model=siglip)
    index.add(pile)
    return index


@pytest.fixture(scope="session")
def class_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("classes") / "classes.json"
    path.write_text(json.dumps(tiny.descriptions()))
    return path


@pytest.fixture
def photos(tmp_path):
    return tiny.write_pictures(tmp_path / "photos", 5, start=100)


@pytest.fixture
def write(tmp_path):
    def written(content, name="image"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return written


@pytest.fixture
def ratta(capsys):
    """Run the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    assert folder.is_dir(), f"the reference data is missing from {folder}"
    return folder


@pytest.fixture(scope="session")
def browser():
    from shutil import which

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium") or which("chromium-browser"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script error, or on a request that leaves this machine."""
    tab, faults = browser.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    tab.route(
        lambda url: not url.startswith(local), lambda route: (faults.append(route.request), route.abort())
    )
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture
def site():
    """A web server on loopback, with no pages yet."""
    with web.serving({}) as server:
        yield server


@pytest.fixture
def stored():
    """The rows of an index, by id, as LanceDB's own reader sees them."""
    import lancedb

    def read(path):
        table = lancedb.connect(path).open_table("images").to_arrow().drop_columns("thumbnail")
        rows = [row | {"source": row["source"].decode()} for row in table.to_pylist()]
        assert len({row["id"] for row in rows}) == len(rows)
        return {row["id"]: row for row in rows}

    return read
