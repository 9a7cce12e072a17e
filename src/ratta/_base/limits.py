"""Limits on input. Each is changed through the environment variable that it names."""

import os
from dataclasses import dataclass

from ratta._base.errors import RattaError, UsageError

MEGA = 1e6
"""Bytes in an MB, and pixels in a megapixel."""


@dataclass(frozen=True)
class Limit:
    variable: str
    default: float
    unit: str

    @property
    def value(self) -> float:
        text = os.environ.get(self.variable)
        try:
            return float(text) if text else self.default
        except ValueError:
            raise UsageError(f"{self.variable} must be a number, not {text!r}") from None

    def refusal(self) -> str:
        return f"over the limit of {self.value:,.10g} {self.unit}; set {self.variable} to raise it"

    def check(self, amount: float, subject: str, error: type[RattaError] = UsageError) -> None:
        if amount > self.value:
            raise error(f"{subject} is {self.refusal()}")


MEGAPIXELS = Limit("RATTA_MAX_MEGAPIXELS", 250, "megapixels")
IMAGE_MB = Limit("RATTA_MAX_IMAGE_MB", 200, "MB")
VIDEO_MB = Limit("RATTA_MAX_VIDEO_MB", 50_000, "MB")
PARTS = Limit("RATTA_MAX_PARTS", 100_000, "frames, pages, tiles or boxes")
SLIDE_MB = Limit("RATTA_MAX_SLIDE_MB", 50_000, "MB")
"""A tiled TIFF, which is read a tile at a time."""
ZIP_MB = Limit("RATTA_MAX_ZIP_MB", 50_000, "MB")
ZIP_MEMBERS = Limit("RATTA_MAX_ZIP_MEMBERS", 500_000, "files")
CLASSES = Limit("RATTA_MAX_CLASSES", 50_000, "classes")
LEVELS = Limit("RATTA_MAX_LEVELS", 50, "levels")
DESCRIPTIONS = Limit("RATTA_MAX_DESCRIPTIONS", 2_000_000, "descriptions")
TEXT = Limit("RATTA_MAX_TEXT_CHARACTERS", 10_000, "characters")
"""One name, description, template or query: a tokenizer reads all of a text before it cuts it."""
CLASS_FILE_MB = Limit("RATTA_MAX_CLASS_FILE_MB", 1_000, "MB")
REPORT_IMAGES = Limit("RATTA_MAX_REPORT_IMAGES", 2_000, "images")
DOWNLOAD_MB = Limit("RATTA_MAX_DOWNLOAD_MB", 20, "MB")
DOWNLOAD_SECONDS = Limit("RATTA_MAX_DOWNLOAD_SECONDS", 30, "seconds")
REDIRECTS = Limit("RATTA_MAX_REDIRECTS", 5, "redirects")
BODY_MB = Limit("RATTA_MAX_BODY_MB", 32, "MB")
CACHE_MB = Limit("RATTA_CACHE_MB", 2_000, "MB")
NEW_LABELS = Limit("RATTA_MAX_NEW_LABELS", 100, "new labels")
LABEL_FILE_MB = Limit("RATTA_MAX_LABEL_FILE_MB", 250, "MB")
QUESTIONS = Limit("RATTA_MAX_QUESTIONS", 4_000, "images")
"""The images of a batch are weighed against each other, so its memory grows as its square."""
