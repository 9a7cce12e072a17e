"""Views of an image: the plain one, random crops, and the windows that stand in for crops."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from ratta._encoders.identity import Preprocessing
from ratta._encoders.views.augmix import augmix

Box = tuple[float, float, float, float]

# torchvision's random resized crop, with which the methods were published.
_LEAST_AREA = 0.08
_TALLEST = 3 / 4
_WIDEST = 4 / 3
_ATTEMPTS = 10
_FLIP_CHANCE = 0.5


@dataclass(frozen=True)
class Views:
    """What a method wants to see: the plain image first, then `count` random views.

    A view depends on `seed` and its own position alone. So every image gets the same views whatever
    its batch, and a shorter plan is the start of a longer one.
    """

    kind: Literal["crops", "augmix", "pooled"] = "crops"
    count: int = 0
    seed: int = 0


def plain_view(image: Image.Image, preprocessing: Preprocessing) -> Image.Image:
    size = preprocessing.size
    width, height = image.size
    box: Box = (0, 0, width, height)
    if short_side := preprocessing.short_side:
        # The box that scaling and then cropping would keep, without scaling the rest of a long strip.
        scaled_width = width * short_side // min(width, height)
        scaled_height = height * short_side // min(width, height)
        left = (scaled_width - size) // 2
        top = (scaled_height - size) // 2
        across = width / scaled_width
        down = height / scaled_height
        box = (
            left * across,
            top * down,
            min((left + size) * across, width),
            min((top + size) * down, height),
        )
    return image.resize((size, size), Image.Resampling(preprocessing.resample), box)


def real_view(image: Image.Image, preprocessing: Preprocessing, views: Views, position: int) -> Image.Image:
    if position == 0:
        return plain_view(image, preprocessing)
    box, flip, random = random_crop(*image.size, views.seed, position)
    view = image.resize((preprocessing.size,) * 2, Image.Resampling.BILINEAR, box)
    view = view.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flip else view
    return augmix(view, random) if views.kind == "augmix" else view


def random_crop(width: int, height: int, seed: int, position: int) -> tuple[Box, bool, np.random.Generator]:
    """A view's box, whether it is flipped, and the generator for whatever else it draws."""
    random = np.random.default_rng([seed, position])
    flip = bool(random.random() < _FLIP_CHANCE)
    return random_box(width, height, random), flip, random


def random_box(width: int, height: int, random: np.random.Generator) -> Box:
    """A crop of 8% to 100% of the area, with an aspect from 3:4 to 4:3."""
    for _ in range(_ATTEMPTS):
        area = width * height * random.uniform(_LEAST_AREA, 1)
        aspect = math.exp(random.uniform(math.log(_TALLEST), math.log(_WIDEST)))
        across = math.sqrt(area * aspect)
        down = math.sqrt(area / aspect)
        if across <= width and down <= height:
            break
    else:
        across = min(width, height / _TALLEST)
        down = min(height, width / _TALLEST)
    left = random.uniform(0, width - across)
    top = random.uniform(0, height - down)
    return left, top, min(left + across, width), min(top + down, height)


def window_overlaps(views: Views, grid: int) -> np.ndarray:
    """[views, patches]: the share of each patch that lies in each window. The first is the whole image."""
    randoms = (np.random.default_rng([views.seed, position]) for position in range(1, views.count + 1))
    boxes = np.array([(0, 0, grid, grid), *(random_box(grid, grid, random) for random in randoms)])
    edges = np.arange(grid)
    left, top, right, bottom = boxes.T[:, :, None]
    across = (np.minimum(right, edges + 1) - np.maximum(left, edges)).clip(0)
    down = (np.minimum(bottom, edges + 1) - np.maximum(top, edges)).clip(0)
    return (down[:, :, None] * across[:, None, :]).reshape(len(boxes), -1).astype(np.float32)
