"""Both servers behind a proxy that ends TLS and takes off a path prefix."""

import asyncio
import datetime
import ipaddress
import socket
import ssl
import threading
from contextlib import contextmanager

import aiohttp
import httpx
import pytest
import reviewing
import tiny
from aiohttp import web as proxy_web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect
from web import jpeg, running

from ratta import Classifier

PREFIX = "/some/prefix"
TOKEN = "hush"
HOP_BY_HOP = ("connection", "keep-alive", "transfer-encoding", "content-length")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A file with a self-signed certificate for 127.0.0.1, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = unsigned.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    path.write_bytes(signed.public_bytes(pem) + secret)
    return path


def passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP]


@contextmanager
def proxied(upstream, certificate):
    """Gives the address, without its last slash. The proxy redirects nothing, and tells of no prefix."""

    async def forward(request):
        path = request.raw_path.removeprefix(PREFIX).removeprefix("/")
        asked = aiohttp.request(
            request.method,
            f"{upstream.rstrip('/')}/{path}",
            headers=passed_on(request.headers),
            data=await request.read(),
            allow_redirects=False,
        )
        async with asked as answer:
            body = await answer.read()
        return proxy_web.Response(status=answer.status, headers=passed_on(answer.headers), body=body)

    app = proxy_web.Application()
    app.router.add_route("*", PREFIX + "{rest:(/.*)?}", forward)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    runner = proxy_web.AppRunner(app, shutdown_timeout=0.1)
    listener = socket.create_server(("127.0.0.1", 0))

    async def start():
        await runner.setup()
        await proxy_web.SockSite(runner, listener, ssl_context=tls).start()

    asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"https://127.0.0.1:{listener.getsockname()[1]}{PREFIX}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture(scope="module")
def url(index, certificate):
    with (
        running(Classifier(tiny.descriptions(), index), token=TOKEN) as server,
        proxied(server.url, certificate) as url,
    ):
        yield url


@pytest.fixture
def page(browser):
    """A tab that takes the certificate, and fails the test on a script error or a request elsewhere."""
    tab = browser.new_page(ignore_https_errors=True)
    faults = []
    tab.on("pageerror", faults.append)
    local = ("data:", "blob:", "https://127.0.0.1:")
    tab.route(
        lambda url: not url.startswith(local), lambda route: (faults.append(route.request), route.abort())
    )
    yield tab
    tab.close()
    assert faults == []


def sign_in(page):
    page.get_by_label("token").fill(TOKEN)
    page.keyboard.press("Enter")


def test_the_api(url, certificate):
    tls = ssl.create_default_context(cafile=certificate)
    with httpx.Client(base_url=url, verify=tls, trust_env=False, timeout=60) as client:
        assert client.get("health").json() == {"status": "ok"}
        assert client.post("classify", content=jpeg()).status_code == 401
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        (prediction,) = client.post("classify", files={"files": ("a.jpg", jpeg())}).json()
        cited = next(image for each in prediction["evidence"] for image in each["images"])
        assert client.get(f"thumbnails/{cited['id']}").content.startswith(b"\xff\xd8")


def test_the_pages_of_the_api_send_their_requests_under_the_prefix(page, url):
    page.goto(f"{url}/docs")
    page.get_by_text("/health", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/health") as asked:
        page.get_by_role("button", name="Execute").click()
    assert (asked.value.url, asked.value.status) == (f"{url}/health", 200)


@pytest.mark.parametrize("slash", ["/", ""])
def test_the_page(page, url, slash):
    page.goto(f"{url}{slash}#classes", wait_until="commit")
    sign_in(page)
    expect(page.locator(".class")).to_have_count(len(tiny.COLOURS))
    expect(page).to_have_url(f"{url}/#classes")
    page.get_by_role("link", name="Classify").click()
    page.locator("#files").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": jpeg()})
    expect(page.locator(".card")).to_contain_text(["Evidence for"])
    expect(page.locator(".card")).to_have_css("display", "grid")


def test_a_review(page, index, certificate, tmp_path):
    with reviewing.serving(tmp_path, index, token=TOKEN) as server, proxied(server.url, certificate) as url:
        page.goto(f"{url}?token={TOKEN}#teach", wait_until="commit")
        picture = page.locator(".viewer img")
        name = picture.get_attribute("alt")
        assert picture.evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 0
        reviewing.press(page, "1")
        expect(page.locator("header")).to_contain_text("1 taught")
        reviewing.saved(page)
        assert server.labels() == {name: reviewing.NAMES[0]}
        (cookie,) = page.context.cookies()
        assert cookie["secure"]
        assert url.endswith(cookie["path"])
