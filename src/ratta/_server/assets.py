"""The scripts and styles that the pages share. They say nothing of the user's data, so need no token."""

import base64
import hashlib
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from ratta._outputs.reports.pages import render

PATH = "/static/"
# A proxy may hand over /prefix as it does /prefix/, and only the browser can tell them apart.
# This stands in the page itself, since without the slash no relative address leads here.
ADD_LAST_SLASH = (
    'if (!location.pathname.endsWith("/")) '
    "location.replace(`${location.origin}${location.pathname}/${location.search}${location.hash}`);"
)
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(ADD_LAST_SLASH.encode()).digest()).decode()
POLICY = (
    "default-src 'none'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    f"script-src 'self' 'sha256-{_SCRIPT_HASH}'; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
FOLDER = Path(__file__).parent / "static"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".txt": "text/plain"}
_FRESH = {"Cache-Control": "no-cache"}


def routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    # Only what is listed here is served, so no name in a request reaches the file system.
    files = {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*") if path.suffix in _TYPES}

    @router.get(PATH + "style.css")
    def style() -> Response:
        """That of the reports, whose cards the pages show."""
        return Response(render("style.css"), media_type="text/css", headers=_FRESH)

    @router.get(PATH + "{name:path}")
    def asset(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "there is no such file")
        return Response(files[name].read_bytes(), media_type=_TYPES[files[name].suffix], headers=_FRESH)

    return router
