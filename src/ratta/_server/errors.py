"""Every refusal is `{"error": "..."}`, as in the Hugging Face protocol."""

import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        # In ASCII, so that a name which is not valid Unicode survives.
        return json.dumps(content).encode()


def refusal(error: HTTPException) -> Json:
    return Json({"error": error.detail}, error.status_code, error.headers)


def busy() -> HTTPException:
    return HTTPException(503, "the server is busy; try again in a moment", {"Retry-After": "1"})
