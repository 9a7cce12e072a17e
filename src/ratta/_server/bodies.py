"""What requests hold, and how the OpenAPI file describes it."""

import base64
import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request

from ratta._base.errors import UsageError
from ratta._base.text import check_length

Label = Annotated[str, Field(min_length=1)]
_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_FILES = {"type": "object", "required": ["files"], "properties": {"files": {"type": "array", "items": _FILE}}}


class Parameters(BaseModel):
    candidate_labels: Annotated[list[Label], Field(min_length=1, max_length=50_000)] | Label | None = Field(
        default=None, description="A list, or names between commas. Without it, the server's own classes."
    )
    hypothesis_template: Label | None = Field(default=None, examples=["a photo of a {}."])

    @property
    def labels(self) -> list[str] | None:
        given = self.candidate_labels
        return [label.strip() for label in given.split(",")] if isinstance(given, str) else given

    def check_lengths(self) -> None:
        """The schema cannot state this limit, because it is a setting."""
        given = self.candidate_labels or ""
        check_length(given if isinstance(given, str) else max(given, key=len), "a candidate label")
        check_length(self.hypothesis_template or "", "the template")


class ZeroShot(BaseModel):
    inputs: str = Field(description="The image in base64. Neither a URL nor a path is opened.")
    parameters: Parameters = Parameters()

    @property
    def image(self) -> bytes:
        encoded = "".join(re.sub(r"\Adata:[^,]*;base64,", "", self.inputs).split())
        try:
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            raise UsageError("inputs must be an image in base64; this server opens no URL or path") from None


class Problem(BaseModel):
    error: str


def _described(content: dict[str, Any]) -> dict[str, Any]:
    return {
        "requestBody": {"required": True, "content": {kind: {"schema": s} for kind, s in content.items()}}
    }


def _inline_schema() -> dict[str, Any]:
    schema = ZeroShot.model_json_schema()
    schema["properties"]["parameters"] = schema.pop("$defs")["Parameters"]
    return schema


UPLOADS = _described({"multipart/form-data": _FILES, "application/octet-stream": _FILE})
ZERO_SHOT = _described({"application/json": _inline_schema()})


async def read_uploads(request: Request) -> list[tuple[str | None, bytes]]:
    """Read the name and the content of each file of a form, in any field, or else the body itself."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form() as form:
            files = [part for _, part in form.multi_items() if not isinstance(part, str)]
            uploads = [(_unescaped(file.filename), await file.read()) for file in files]
    else:
        uploads = [(None, body)] if (body := await request.body()) else []
    if not uploads:
        raise UsageError('the request holds no file; send images as the form field "files"')
    return uploads


def _unescaped(name: str | None) -> str | None:
    """Undo the three escapes that browsers and curl apply to a file's name in a form."""
    return name and re.sub("%(22|0A|0D)", lambda escape: chr(int(escape[1], 16)), name)


async def read_zero_shot(request: Request) -> ZeroShot:
    """Clients of this protocol do not all say that their body is JSON."""
    try:
        body = ZeroShot.model_validate_json(await request.body())
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{'.'.join(map(str, first['loc'][:2])) or 'the body'}: {first['msg']}") from None
    body.parameters.check_lengths()
    return body
