"""One journey of each page in Firefox and in WebKit, through plain WebDriver. See `make test-browsers`."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import pytest
import reviewing
import tiny
from web import running

from ratta import Classifier

pytestmark = pytest.mark.browsers

PATIENCE_SECONDS = 60
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for a reference to one.
OFFLINE_FIREFOX = {
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "nimbus.rollouts.enabled": False,
    "toolkit.telemetry.enabled": False,
}
DRIVERS = {
    "firefox": (["geckodriver"], {"moz:firefoxOptions": {"args": ["-headless"], "prefs": OFFLINE_FIREFOX}}),
    "webkit": (["xvfb-run", "--auto-servernum", "WebKitWebDriver"], {}),
}


def wait_until(is_so):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Window:
    def __init__(self, client, capabilities):
        self._client = client
        self._path = "/session"
        wanted = capabilities | {"timeouts": {"implicit": PATIENCE_SECONDS * 1000}}
        session = self.send("", {"capabilities": {"alwaysMatch": wanted}})
        self._path += f"/{session['sessionId']}"
        print(session["capabilities"]["browserName"], session["capabilities"]["browserVersion"])

    def send(self, path, body):
        answer = self._client.post(self._path + path, json=body)
        assert answer.is_success, answer.text
        return answer.json()["value"]

    def visit(self, url):
        self.send("/url", {"url": url})

    def find(self, selector):
        return self.send("/element", {"using": "css selector", "value": selector})

    def read(self, selector, name):
        script = "return document.querySelector(arguments[0])?.[arguments[1]]"
        return self.send("/execute/sync", {"script": script, "args": [selector, name]})

    def wait_for_text(self, selector, text):
        wait_until(lambda: text in (self.read(selector, "textContent") or ""))

    def click(self, selector):
        self.send(f"/element/{self.find(selector)[ELEMENT]}/click", {})

    def choose_file(self, selector, path):
        self.send(f"/element/{self.find(selector)[ELEMENT]}/value", {"text": str(path)})

    def press(self, key):
        strokes = [{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]
        self.send("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]})

    def close(self):
        self._client.delete(self._path)


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/status").is_success
    return False


@pytest.fixture(scope="module", params=DRIVERS)
def window(request):
    command, capabilities = DRIVERS[request.param]
    assert shutil.which(command[0]), f"{command[0]} is not installed"
    assert shutil.which(command[-1]), f"{command[-1]} is not installed"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        subprocess.Popen([*command, f"--port={port}"], start_new_session=True) as driver,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=2 * PATIENCE_SECONDS, trust_env=False
        ) as client,
    ):
        try:
            wait_until(lambda: is_ready(client))
            window = Window(client, capabilities)
            yield window
            window.close()
        finally:
            os.killpg(driver.pid, signal.SIGTERM)


def test_serve_classifies_a_file(window, index, photos):
    classifier = Classifier(tiny.descriptions(), index)
    with running(classifier) as server:
        window.visit(server.url)
        window.wait_for_text("header", "36 unlabelled images")
        window.choose_file("#files", photos[0])
        window.wait_for_text("#status", "1 classified")
        assert window.read(".card h2", "textContent") == classifier.predict(photos[0]).label
        wait_until(lambda: window.read(".card img.thumb", "naturalWidth"))
        window.click("a[href='#classes']")
        window.find(".class")


def test_review_labels_undoes_and_audits(window, index, tmp_path):
    with reviewing.serving(tmp_path, index) as server:
        window.visit(server.url + "#teach")
        window.find(".deck[data-ready]")
        name = window.read(".viewer img", "alt")
        window.press("2")
        window.wait_for_text("header", "1 taught")
        assert server.labels() == {name: reviewing.NAMES[1]}
        assert window.read(".viewer img", "alt") != name
        window.press("u")
        window.wait_for_text("header", "0 taught")
        assert server.labels() == {}
        assert window.read(".viewer img", "alt") == name
        window.click("a[href='#audit']")
        window.wait_for_text("main", "Its accuracy is not yet known")
