"""Label Studio's exports. Only annotations are labels: a prediction is some model's answer."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from ratta._base.errors import UsageError, first_line
from ratta._inputs.labels.entries import ID_KEY, SEPARATOR, STAMP
from ratta._inputs.tables.csv_files import Table, title
from ratta._inputs.tables.table_files import AnyPath

IMAGE_KEY = "image"
LOCAL_FILES = "/data/local-files/?d="
_LOCAL_FILE = re.compile(r"(?:https?://[^/]+)?/data/local-files/?\?d=(.+)")
_UPLOAD = re.compile(r"(?:https?://[^/]+)?/data/upload/[0-9]+/(?:[0-9a-f]{8}-)?(.+)")
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*[{\]]")


def is_task_list(text: str) -> bool:
    return _LIST_OF_OBJECTS.match(text) is not None


def image_path(address: str) -> str:
    """Return the end of the image's path, if Label Studio serves it. Any other address is given back."""
    match = _LOCAL_FILE.fullmatch(address) or _UPLOAD.fullmatch(address)
    return unquote(match[1], errors="surrogateescape") if match else address


def choices_in(cell: str) -> str:
    """Label Studio's CSV gives several choices as JSON."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return SEPARATOR.join(json.loads(cell)["choices"]) if cell.startswith('{"choices"') else cell
    return cell


def read_tasks(text: str, path: AnyPath) -> Table:
    """Return a row for each answer, numbered by its task. A task that has none gets one with no label."""
    try:
        tasks = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {first_line(error)}") from None
    rows = []
    numbers = []
    for place, task in enumerate(tasks, 1):
        has_id = isinstance(task, dict) and isinstance(task.get("id"), int)
        number = task["id"] if has_id else place
        try:
            image = _image(task["data"])
            labels = _labels(task.get("annotations") or [])
        except (AttributeError, KeyError, TypeError):
            raise UsageError(
                f"{path}: task {number} is not as Label Studio exports it; "
                'choose "JSON" or "CSV" there, or give JSON Lines'
            ) from None
        for label in labels or [""]:
            rows.append([image, *(str(task["data"].get(key) or "") for key in (ID_KEY, STAMP)), label])
            numbers.append(number)
    return Table([IMAGE_KEY, title(ID_KEY), title(STAMP), "label"], rows, numbers)


def _image(data: dict[str, Any]) -> str:
    """A labelling configuration may name the image as it likes."""
    served = (value for value in map(str, data.values()) if image_path(value) != value)
    return str(data.get(IMAGE_KEY) or next(served, ""))


def _labels(annotations: list[dict[str, Any]]) -> list[str]:
    standing = [each for each in annotations if not each.get("was_cancelled")]
    trusted = [each for each in standing if each.get("ground_truth")] or standing
    return list(filter(None, dict.fromkeys(_label(each.get("result") or []) for each in trusted)))


def _label(results: list[dict[str, Any]]) -> str:
    choices = [result["value"]["choices"] for result in results if result.get("type") == "choices"]
    if not all(isinstance(each, list) for each in choices):
        raise TypeError
    return SEPARATOR.join(sorted({str(choice) for each in choices for choice in each}))
