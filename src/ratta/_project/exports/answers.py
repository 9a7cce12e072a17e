"""Kept until the review page reads `export.common_folder`."""

from collections.abc import Iterable
from pathlib import Path

from ratta._project.exports import export
from ratta._project.snapshot import Answer


def common_folder(answers: Iterable[Answer]) -> Path | None:
    return export.common_folder(answer.image for answer in answers)
