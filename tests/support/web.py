"""Web servers on loopback for the tests to talk to."""

import io
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import tiny
import uvicorn

from ratta._server.app import build_app
from ratta._server.gate import Access
from ratta._server.service import Service


def jpeg(colour="red", seed=0, size=(80, 70)):
    buffer = io.BytesIO()
    tiny.picture(colour, seed, size).save(buffer, "JPEG")
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    """`server.pages` has, by path, a body or a function of the handler."""

    def do_GET(self):
        self.server.requests.append(self)
        page = self.server.pages.get(self.path.partition("?")[0])
        with suppress(OSError):
            page(self) if callable(page) else self.reply(404 if page is None else 200, page or b"")

    do_POST = do_HEAD = do_GET

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def paths(self):
        return [request.path for request in self.requests]


@contextmanager
def serving(pages, host="127.0.0.1"):
    with Server((host, 0), Handler) as server:
        server.pages, server.requests, server.url = pages, [], f"http://{host}:{server.server_port}"
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@contextmanager
def running(classifier, capacity=64, **access):
    """ratta's own server, on a thread."""
    service = Service(classifier)
    server = uvicorn.Server(uvicorn.Config(build_app(service, Access(**access), capacity), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.url, client.service = url, service
                yield client
        finally:
            server.should_exit = True
            thread.join()
