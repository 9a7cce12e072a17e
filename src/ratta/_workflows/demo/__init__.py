"""The material of the demo: openly licensed photos, and a few descriptions."""

import json
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ratta._base.errors import UsageError
from ratta._encoders.views.kinds import random_box
from ratta._inputs.images.decoder import decode

_CROPS_A_PHOTO = 14
_CROP_SIZE = (256, 256)
_JPEG_QUALITY = 90
_MARKER = "CREDITS.txt"
_SHIPPED = files(__name__) / "photos"


class Subject(NamedTuple):
    file: str
    """Its name in the demo's folder. The package holds a JPEG of the same stem."""
    credit: str
    descriptions: tuple[str, ...]


# The descriptions are model-written.
SUBJECTS = {
    "cat": Subject(
        "chelsea.png",
        "Stefan van der Walt, CC0",
        (
            "A cat has pointed ears, long whiskers and a small pink nose.",
            "A cat's eyes are large, and green or amber.",
            "A tabby cat has soft, striped brown fur.",
            "A furry pet cat looks at the camera.",
        ),
    ),
    "cup of coffee": Subject(
        "coffee.png",
        "Rachel Michetti, courtesy of Pikolo Espresso Bar, CC0",
        (
            "A small cup of coffee stands on a saucer, with a spoon.",
            "Espresso is dark, with a layer of golden foam.",
            "A glazed coffee cup with a handle sits on a wooden table.",
            "A hot drink is served in a ceramic cup.",
        ),
    ),
    "astronaut": Subject(
        "astronaut.png",
        "NASA, public domain",
        (
            "An astronaut wears an orange or white pressure suit.",
            "An astronaut's suit has mission patches and a metal neck ring.",
            "An astronaut poses for a portrait beside a flag.",
            "An astronaut holds a helmet with a dark visor.",
        ),
    ),
    "rocket": Subject(
        "rocket.jpg",
        "SpaceX, public domain",
        (
            "A rocket is a tall white cylinder with a pointed nose.",
            "A rocket stands upright on its launch pad.",
            "Steel towers surround a rocket before its launch.",
            "Floodlights shine on a rocket under an evening sky.",
        ),
    ),
    "brick wall": Subject(
        "brick.png",
        "CC0Textures, CC0",
        (
            "A brick wall is made of rows of rectangular blocks.",
            "Thin lines of mortar separate the bricks.",
            "Bricks are laid in a regular, staggered pattern.",
            "Brickwork has a flat, slightly rough surface.",
        ),
    ),
    "gravel": Subject(
        "gravel.png",
        "CC0Textures, CC0",
        (
            "Gravel is a loose layer of small stones.",
            "Pebbles of many sizes cover the ground.",
            "Gravel is grey, with shadows between its stones.",
            "Crushed rock is spread on a path.",
        ),
    ),
    "grass": Subject(
        "grass.png",
        "linolafett, CC0",
        (
            "Grass is a dense mat of thin blades.",
            "Blades of grass point in every direction.",
            "A lawn, seen from above, is a fine tangle of leaves.",
            "Dry stalks lie among short grass.",
        ),
    ),
}


def lay_out(folder: Path) -> None:
    """Write `photos/`, `archive/` and `descriptions.json`."""
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} holds files that are not the demo's; choose another with --folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_bytes((_SHIPPED / _MARKER).read_bytes())
    (folder / "photos").mkdir(exist_ok=True)
    (folder / "archive").mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for number, subject in enumerate(SUBJECTS.values()):
        photo = decode((_SHIPPED / f"{Path(subject.file).stem}.jpg").read_bytes())
        photo.save(folder / "photos" / subject.file, quality=_JPEG_QUALITY)
        for crop in range(_CROPS_A_PHOTO):
            view = photo.resize(_CROP_SIZE, Image.Resampling.BICUBIC, random_box(*photo.size, random))
            view.save(folder / "archive" / f"{number}-{crop:02}.jpg", quality=_JPEG_QUALITY)
    class_file = folder / "descriptions.json"
    if not class_file.exists():  # It is there to be edited.
        descriptions = {name: subject.descriptions for name, subject in SUBJECTS.items()}
        class_file.write_text(json.dumps(descriptions, indent=2) + "\n", encoding="utf-8")


def subject_of(crop: str) -> str:
    """Return what a person would answer for a crop, which is the subject of the photo that it is from."""
    return list(SUBJECTS)[int(Path(crop).stem.partition("-")[0])]
