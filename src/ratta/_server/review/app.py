"""Putting the review's server together."""

from urllib.parse import quote

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from ratta._base.errors import RattaError, UsageError
from ratta._server import assets
from ratta._server.errors import Json, explain_errors, refusal
from ratta._server.gate import Access, Gate, Rules, is_token
from ratta._server.review import (
    audit,
    browse,
    classes,
    export,
    goal,
    history,
    labels,
    pictures,
    questions,
    state,
)
from ratta._workflows.review.session import Review

_SIGN_IN = "/token"
_OPEN_PATHS = ("/", _SIGN_IN, assets.PATH)
_UPLOADS_AT_ONCE = 64


class Token(BaseModel):
    token: str


def build_app(review: Review, access: Access, ticket: str | None = None) -> FastAPI:
    """`ticket` signs one browser in, once, in place of the token."""
    app = FastAPI(openapi_url=None, default_response_class=Json)
    page = (assets.FOLDER / "review/page.html").read_text("utf-8")
    page = page.replace("<script></script>", f"<script>{assets.ADD_LAST_SLASH}</script>")
    # A browser sends a host's cookies to all its ports, where other projects may be served.
    cookie = f"ratta-{review.project.key}"
    rules = Rules(_OPEN_PATHS, _UPLOADS_AT_ONCE, cookie, own_pages_only=True)

    @app.get("/")
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": assets.POLICY})

    @app.post(_SIGN_IN)
    async def sign_in(given: Token, request: Request, response: Response) -> dict[str, bool]:
        nonlocal ticket
        if is_token(given.token, ticket):
            ticket = None
        elif not is_token(given.token, access.token):
            raise HTTPException(401, "that is not this server's token")
        is_tls = request.headers.get("origin", "").startswith("https:")
        # With no path, it goes only to the page's own prefix, and not to the other apps behind a proxy.
        response.set_cookie(
            cookie,
            quote(access.token or "", safe=""),
            path=None,
            httponly=True,
            samesite="strict",
            secure=is_tls,
        )
        return {"accepted": True}

    app.include_router(assets.routes())
    for part in (state, pictures, labels, history, questions, goal, audit, browse, classes, export):
        app.include_router(part.routes(review))
    app.add_middleware(Gate, access=access, rules=rules)
    explain_errors(app)
    app.add_exception_handler(RattaError, _explain_to_the_owner)
    return app


async def _explain_to_the_owner(request: Request, error: Exception) -> Json:
    """Whoever uses this page may know the project's paths, and needs to hear of a full disk."""
    return refusal(HTTPException(400 if isinstance(error, UsageError) else 500, str(error)))
