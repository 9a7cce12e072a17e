"""TIFFs from aircraft, microscopes and slide scanners."""

import numpy as np
import pytest
from image_files import PHOTO, TWELVE_BITS, gap, tiff

from ratta import ImageError
from ratta._base.parts import Part, Region
from ratta._inputs.images.decoder import decode, page_numbers, read_image, upright_size
from ratta._inputs.images.part_reading import read_part
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

GEO_KEYS = [(34735, "H", 4, (1, 1, 0, 0))]
CHANNELS = np.moveaxis(TWELVE_BITS, 2, 0)


@pytest.mark.parametrize("mark", ["unassalpha", "assocalpha"])
@pytest.mark.parametrize("place", ["inland", "with bright roofs", "at the edge of a map"])
def test_infrared_that_is_marked_as_alpha_washes_nothing_out(mark, place):
    infrared = np.random.default_rng(0).integers(50, 90, PHOTO.shape[:2], np.uint8)
    infrared[:2] = 70 if place == "inland" else 255
    if is_edge := "edge" in place:
        infrared[20:] = 0
    options = {"photometric": "rgb", "extrasamples": [mark], "extratags": GEO_KEYS * is_edge}
    image, (note,) = read_image(tiff(np.dstack([PHOTO, infrared]), **options))
    assert gap(image, PHOTO) == 0 and "--bands" in note


def test_a_fade_is_alpha():
    alpha = np.broadcast_to(np.linspace(0, 1, 96)[:, None], (64, 96, 1))
    content = tiff(np.dstack([PHOTO, alpha * 255]).astype(np.uint8), photometric="rgb")
    assert gap(decode(content), PHOTO * alpha + 255 * (1 - alpha)) < 1


def test_no_data_in_8_bits_is_black_only_where_every_band_has_it():
    values = PHOTO.copy()
    values[:9] = 255
    values[9:, :, 0] = 255
    values[9:, :, 1] //= 2
    image = np.asarray(decode(tiff(values, extratags=[(42113, "s", 0, "255")])))
    assert not image[:9].any() and gap(image[9:], values[9:]) == 0


@pytest.mark.parametrize(
    ("dtype", "scale", "options"),
    [
        (np.uint8, 257, {"compression": "lzw"}),
        (np.uint8, 1, {}),
        (np.uint16, 257, {}),
        (np.uint8, 256, {"compression": "lerc"}),
        (np.uint8, 257, {"bigtiff": True, "byteorder": ">"}),
    ],
)
def test_palettes(dtype, scale, options):
    colours = np.random.default_rng(0).integers(256, size=(3, np.iinfo(dtype).max + 1), dtype=np.uint16)
    indices = PHOTO[:, :, 0].astype(dtype)
    content = tiff(indices, photometric="palette", colormap=colours * scale, **options)
    assert gap(decode(content), colours.T[indices]) == 0


@pytest.mark.parametrize(
    "options",
    [{"truncate": True}, {"truncate": True, "imagej": True, "byteorder": ">"}, {"volumetric": True}],
)
def test_a_stack_with_one_directory_has_all_its_pages(options, write):
    stack = np.stack([np.roll(PHOTO[:, :, 0], shift) for shift in range(6)])
    path = write(tiff(stack, photometric="minisblack", **options))
    assert len(page_numbers(path)) == 6 and "--pages" in read_image(path).notes[0]
    assert gap(read_image(path, page=5).image, stack[4]) == 0


@pytest.mark.parametrize(
    ("axes", "options", "pages"),
    [
        ("ZCYX", {"imagej": True}, [1, 4]),
        ("ZCYX", {"imagej": True, "truncate": True}, [1, 4]),
        ("ZCYX", {"ome": True}, [1, 4]),
        ("CZYX", {"ome": True}, [1, 2]),
        ("CTYX", {}, [1, 2]),
    ],
)
def test_bands_choose_and_join_a_microscopes_channels(axes, options, pages, write):
    stack = np.stack([CHANNELS, CHANNELS[:, ::-1]], axis=1 - axes.index("C"))
    path = write(tiff(stack, photometric="minisblack", metadata={"axes": axes}, **options))
    assert "--bands" in read_image(path).notes[0] and len(page_numbers(path)) == 6
    assert gap(decode(path, Rendering(bands=(2,))), PHOTO[:, :, 1]) < 1
    joined = Rendering(bands=(3, 2, 1))
    assert page_numbers(path, joined) == pages
    assert gap(read_image(path, joined, page=pages[1]).image, PHOTO[::-1, :, ::-1]) == 0
    with pytest.raises(ImageError, match="no band 4: the image has 3 channels"):
        decode(path, Rendering(bands=(4,)))


def test_one_scene_of_joined_channels_needs_no_note():
    content = tiff(CHANNELS, imagej=True, metadata={"axes": "CYX"})
    assert read_image(content, Rendering(bands=(1, 2, 3))).notes == ()


@pytest.mark.parametrize(
    ("values", "options", "error"),
    [
        (PHOTO, {"compression": "zlib"}, 0),
        (PHOTO, {"compression": "jpeg"}, 6),
        (CHANNELS, {"photometric": "rgb", "planarconfig": "separate"}, 0),
        (CHANNELS, {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}}, 0),
    ],
)
def test_a_slide_is_read_tile_by_tile_with_the_limits_on_the_tile(values, options, error, write, monkeypatch):
    path = str(write(tiff(values, tile=(16, 32), **options)))
    rendering = Rendering(bands=(1, 2, 3)) if "ome" in options else AUTOMATIC
    monkeypatch.setenv("RATTA_MAX_MEGAPIXELS", "0.002")
    monkeypatch.setenv("RATTA_MAX_IMAGE_MB", "0.001")
    assert upright_size(path) == (96, 64)
    for x, y, side in ((0, 0, 8), (25, 9, 40), (56, 24, 40)):
        image, _ = read_part(path, Part(Region(x, y, side, side)), rendering, 1024)
        assert gap(image, PHOTO[y : y + side, x : x + side]) <= error
    with pytest.raises(ImageError, match=r"the tile, at 64 x 64.*RATTA_MAX_MEGAPIXELS"):
        read_part(path, Part(Region(0, 0, 64, 64)), rendering, 1024)
    with pytest.raises(ImageError, match="or read it with --tiles"):
        decode(path, rendering)


def test_a_very_long_image_gets_a_note_but_its_tiles_do_not(write):
    path = str(write(tiff(np.tile(PHOTO, (1, 12, 1)))))
    assert "--tiles" in read_image(path).notes[0]
    assert read_part(path, Part(Region(0, 0, 64, 64)), AUTOMATIC, 1024).notes == ()
