"""What the pages share: templates that escape everything, and pictures that are stored once."""

import base64
import os
from pathlib import Path
from typing import Any

import jinja2

from ratta._base.errors import ImageError
from ratta._base.files import replace_on_success
from ratta._base.text import printable
from ratta._base.work import counted
from ratta._inputs.images.decoder import thumbnail
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._outputs.reports.reading import part_in_words, read, short_names

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("ratta._outputs.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {
    "base64": lambda content: base64.b64encode(content).decode(),
    "counted": counted,
    "file_name": os.path.basename,
    "part_in_words": part_in_words,
    "percent": lambda share: f"{100 * share:.0f}%",
    "printable": printable,
    "read": read,
    "short_names": short_names,
    "signed": lambda number: f"{number:+z.1f}".replace("-", "\N{MINUS SIGN}"),
}


def write_page(path: Path, template: str, **content: Any) -> None:
    with replace_on_success(path) as file:
        file.writelines(_ENVIRONMENT.get_template(template).generate(**content))


def render(template: str, **content: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(**content)


def preview(image: str | bytes, side: int, rendering: Rendering = AUTOMATIC) -> bytes | None:
    try:
        return thumbnail(Picture(image, rendering).image, side)
    except ImageError:
        return None
