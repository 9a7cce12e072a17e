"""Putting the server together, and running it."""

import os
import threading
from collections.abc import Callable

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline

from ratta._base import limits
from ratta._base.version import VERSION
from ratta._base.work import log
from ratta._server import api, assets, page
from ratta._server.batching import Batcher
from ratta._server.errors import explain_errors
from ratta._server.gate import Access, Gate, Rules
from ratta._server.listening import bound, run
from ratta._server.metrics import Measured, Metrics
from ratta._server.service import Service

_DOCS_FILES = "/docs-files"
# How long a stopping server waits for a reload that is under way.
_LAST_RELOAD_SECONDS = 10
# These say nothing of the classes or of the index.
_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json", f"{_DOCS_FILES}/", assets.PATH)


def build_app(service: Service, access: Access, capacity: int) -> FastAPI:
    metrics = Metrics()
    batcher = Batcher(service, capacity, metrics)
    app = FastAPIOffline(
        title="ratta",
        version=VERSION,
        static_url=_DOCS_FILES,
        docs_url=None,
        redoc_url=None,
        servers=[{"url": "."}],
    )
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.include_router(api.routes(service, batcher, metrics))
    app.include_router(page.routes(service, batcher))
    app.include_router(assets.routes())
    app.add_middleware(Gate, access=access, rules=Rules(_OPEN_PATHS, capacity))
    app.add_middleware(Measured, metrics=metrics)
    explain_errors(app)
    if access.token:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app


async def _docs() -> HTMLResponse:
    """Its addresses are relative, as is the schema's server, so that a proxy may add a prefix."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="The API · ratta",
        swagger_js_url=f".{_DOCS_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f".{_DOCS_FILES}/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


def serve(
    build: Callable[[], Service],
    host: str,
    port: int,
    access: Access,
    capacity: int,
    reload_seconds: float,
) -> None:
    for limit in (limits.BODY_MB, limits.NEW_LABELS):
        _ = limit.value  # A wrong one shows now, and not at a request.
    with bound(host, port) as listener:
        service = build()
        stopped = threading.Event()
        follower = threading.Thread(target=service.follow, args=(reload_seconds, stopped), daemon=True)
        if reload_seconds:
            follower.start()
        run(build_app(service, access, capacity), listener, host, lambda url: log.info("Serving at %s", url))
        stopped.set()
        if reload_seconds:
            _finish(follower)


def _finish(follower: threading.Thread) -> None:
    """Wait for a reload that is under way, or else leave without Python's own shutdown.

    LanceDB stops its runtime in an exit handler, which can deadlock with a thread that is still inside it.
    Nothing is lost by leaving at once, since the server writes only caches, and those atomically.
    """
    follower.join(_LAST_RELOAD_SECONDS)
    if follower.is_alive():
        os._exit(0)
