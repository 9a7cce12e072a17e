"""One range of values for all the deep images of an archive."""

import json
from dataclasses import asdict

import imagecodecs
import numpy as np
import pytest
from image_files import GREY, PHOTO, SHARES, TWELVE_BITS, gap, looks_like, tiff

from ratta._inputs.images.archive_range import with_archive_range
from ratta._inputs.images.decoder import decode, read_image
from ratta._inputs.images.rendering import AUTOMATIC, Rendering, rendering_from_json

pytestmark = pytest.mark.filterwarnings("ignore:.*stored as RGB:DeprecationWarning")


def scene(low, high, dtype="float32"):
    return (low + GREY * (high - low)).astype(dtype)


def found(*images):
    return with_archive_range(AUTOMATIC, [each if isinstance(each, bytes) else tiff(each) for each in images])


@pytest.mark.parametrize(
    ("cold", "warm", "dtype", "save"),
    [
        ((270, 280), (300, 310), "float32", tiff),
        ((-20, -5), (20, 35), "float64", tiff),
        ((28000, 29000), (30000, 31000), "uint16", imagecodecs.png_encode),
        ((0, 400), (0, 3000), "int16", tiff),
    ],
)
def test_a_warm_scene_is_brighter_than_a_cold_one(cold, warm, dtype, save):
    files = [save(scene(*ends, dtype)) for ends in (cold, warm)]
    rendering = found(*files, b"broken", save(np.zeros((9, 9), dtype)), imagecodecs.jpeg_encode(PHOTO))
    dark, bright = (read_image(file, rendering) for file in files)
    assert np.mean(bright.image) - np.mean(dark.image) > 70
    assert np.std(dark.image) > 4 and not dark.notes + bright.notes
    assert rendering_from_json(json.loads(json.dumps(asdict(rendering)))) == rendering


def test_the_pages_of_a_stack_share_it():
    stack = tiff(np.stack([scene(270, 280), scene(300, 310)]))
    assert found(stack) == found(scene(270, 280), scene(300, 310))


def test_images_of_other_kinds_and_depths_are_not_spoilt():
    saturated = np.minimum(4095, TWELVE_BITS + 2)
    saturated[0, :9] = 4095
    images = [(SHARES * 60000).astype("uint16"), saturated, SHARES.astype("float32"), scene(280, 310)]
    images += [(GREY * 255).round().astype("float32") / 255, PHOTO]
    rendering = found(*images)
    for values in images:
        assert looks_like(decode(tiff(values), rendering), PHOTO if values.ndim == 3 else PHOTO[:, :, 0])


def test_a_later_scene_outside_the_range_keeps_its_detail_and_its_warmth():
    rendering = found(scene(270, 280))
    assert gap(decode(scene(270, 280), rendering), decode(scene(270, 280))) == 0
    image, (note,) = read_image(scene(300, 310), rendering)
    assert np.min(image) > 180 and np.std(image) > 8 and "--range" in note


def test_a_range_that_is_given_or_already_found_stands():
    for rendering in (Rendering(range=(0, 9)), found(scene(270, 280))):
        assert with_archive_range(rendering, [tiff(scene(300, 310))]) == rendering
    assert found(PHOTO) == AUTOMATIC
