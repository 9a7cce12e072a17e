"""Stacks, transparent and damaged images, and the formats that need an extra."""

import io
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
import tiny
from hypothesis import given
from hypothesis import strategies as st
from image_files import GREY, PHOTO, SHARES, TWELVE_BITS, banded, gap, looks_like, saved, tiff
from PIL import Image, ImageDraw

from ratta import ImageError
from ratta._inputs.images import jpeg_xl
from ratta._inputs.images.decoder import decode, looks_like_image, page_numbers, read_image, upright_size


@pytest.mark.parametrize("values", [PHOTO, TWELVE_BITS], ids=["8 bits", "16 bits"])
def test_overviews_and_masks_are_not_pages(values, tmp_path):
    path = tmp_path / "stack.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(values[::8, ::8], subfiletype=1)
        writer.write(values, tile=(32, 32))
        writer.write(values[::2, ::2], tile=(32, 32))
        writer.write(GREY > 0.5, subfiletype=4, photometric="mask")
        writer.write(values, extratags=[(274, "H", 1, 6)])
    assert page_numbers(path) == [1, 2]
    image, (note,) = read_image(path)
    assert gap(image, PHOTO) == 0 and "--pages" in note
    assert read_image(path, page=1).notes == ()
    assert gap(read_image(path, page=2).image, np.rot90(PHOTO, -1)) == 0
    assert [upright_size(path, page) for page in (1, 2)] == [(96, 64), (64, 96)]
    for page in (0, 3):
        with pytest.raises(ImageError, match=f"no page {page}"):
            read_image(path, page=page)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_the_upright_size_is_that_of_the_full_image(kind, write, monkeypatch):
    monkeypatch.setattr("ratta._inputs.images.reducing._LEAST_REDUCED_SIDE", 0)
    exif = Image.Exif()
    exif[274] = 8
    path = write(saved(Image.fromarray(PHOTO), kind, exif=exif))
    assert upright_size(path) == read_image(path, side=None).image.size == (64, 96)
    image, notes = read_image(path, side=30)
    assert (image.size, notes, len(page_numbers(path))) == ((32, 48), (), 1)


@pytest.mark.parametrize("ask", [page_numbers, upright_size])
def test_questions_about_a_broken_file_are_image_errors(ask, write):
    with pytest.raises(ImageError, match="not an image"):
        ask(write(b"II*\0" + bytes(40)))


def drawing(colour):
    image = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(image).rectangle((16, 16, 48, 48), outline=colour, width=2)
    return image


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_white_drawing_is_laid_on_black(mode):
    image = drawing("white").convert(mode)
    expected = np.asarray(drawing("white"))[:, :, 3]
    for source in (saved(image, "PNG"), image, np.asarray(drawing("white")) / 255):
        assert gap(decode(source), expected) < 0.1


def test_what_shows_on_white_stays_on_white():
    page = Image.new("RGBA", (64, 64), "white")
    page.alpha_composite(drawing("black"))
    page.putpixel((0, 0), (0, 0, 0, 0))
    for image in (page, drawing("black"), drawing("orange")):
        assert decode(image).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_may_lack_its_end_but_not_its_half(options, mode):
    photo = Image.fromarray(np.tile(PHOTO, (5, 3, 1))).convert(mode)
    content = saved(photo, "JPEG", quality=90, **options)
    for kept, most in ((len(content) - 2, 0.01), (len(content) * 98 // 100, 3)):
        image, (note,) = read_image(content[:kept])
        assert gap(image, decode(content)) < most and "lacks its end" in note
    with pytest.raises(ImageError, match="much of it is missing"):
        decode(content[: len(content) * 4 // 10])


def exif_of(*entries):
    tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + tags + bytes(4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("exif", "size"),
    [
        (b"not a directory of tags", (48, 40)),
        (b"II*\0\xff\xff\0\0", (48, 40)),
        (exif_of((271, 2, 500, b"\xff\xff\0\0")), (48, 40)),
        (exif_of((274, 3, 1, b"\x06"), (282, 2, 3, b"ab")), (40, 48)),
        (exif_of((274, 3, 1, b"\x06"), (282, 2, 2, b"7"), (296, 3, 1, b"\x02")), (40, 48)),
    ],
)
def test_broken_exif_gives_a_note(kind, exif, size, write):
    path = write(saved(tiny.picture(), kind, exif=b"Exif\0\0" + exif))
    image, (note,) = read_image(path)
    assert image.size == upright_size(path) == size and "EXIF" in note


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("values", [PHOTO, TWELVE_BITS, np.stack([PHOTO, PHOTO[::-1]])])
def test_jpeg_xl(values, container, write, monkeypatch):
    path = write(imagecodecs.jpegxl_encode(values, lossless=True, effort=1, usecontainer=container))
    assert gap(decode(path), PHOTO) == 0
    assert (len(page_numbers(path)), upright_size(path), looks_like_image(path)) == (1, (96, 64), True)
    monkeypatch.setenv("RATTA_MAX_MEGAPIXELS", "0.001")
    with pytest.raises(ImageError, match="96 x 64"):
        decode(path)


@pytest.mark.parametrize(
    "size", [(1, 1), (8, 16), (60, 50), (32, 24), (48, 27), (50, 40), (9000, 3), (7, 600)]
)
def test_the_size_in_a_jpeg_xl_header(size):
    content = imagecodecs.jpegxl_encode(np.zeros(size[::-1], np.uint8), effort=1)
    assert jpeg_xl.stored_size(io.BytesIO(content)) == size


def dng(preview, orientation=1):
    """As cameras save it: a tiny blue first page, with the sensor's data and a preview beneath it."""
    scene = np.kron(TWELVE_BITS, np.ones((2, 2, 1), np.uint16))
    mosaic = scene[:, :, 1].copy()
    mosaic[::2, ::2] = scene[::2, ::2, 0]
    mosaic[1::2, 1::2] = scene[1::2, 1::2, 2]
    camera = [(271, "s", 0, "Maker"), (272, "s", 0, "Model"), (274, "H", 1, orientation)]
    camera.append((50706, "B", 4, (1, 4, 0, 0)))
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        thumbnail = np.full((8, 12, 3), (0, 0, 255), np.uint8)
        writer.write(thumbnail, subfiletype=1, subifds=1 + preview, extratags=camera, metadata=None)
        writer.write(mosaic, photometric="cfa", extratags=sensor, metadata=None)
        if preview:
            picture = (scene / 4095 * 255).astype(np.uint8)
            writer.write(picture, subfiletype=1, compression="jpeg", metadata=None)
    return buffer.getvalue()


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
@pytest.mark.parametrize("preview", [True, False])
def test_camera_raw_gives_its_preview_or_is_developed(preview, orientation, turns, write):
    path = write(dng(preview, orientation), "photo.dng")
    expected = np.rot90(PHOTO.repeat(1 + preview, 0).repeat(1 + preview, 1), turns)
    image, notes = read_image(path)
    assert looks_like(image, expected) and not notes
    assert decode(path.read_bytes()) == image
    assert (len(page_numbers(path)), upright_size(path)) == (1, image.size)


def test_a_broken_raw_is_not_read_as_its_thumbnail(write):
    for source in (dng(False)[:2000], write(b"no photo" * 99, "a.NEF"), b"FUJIFILMCCD-RAW " + bytes(99)):
        with pytest.raises(ImageError, match="camera RAW file is damaged"):
            decode(source)


@given(st.sampled_from([PHOTO, TWELVE_BITS, SHARES]), st.integers(0, 300), st.binary(min_size=2, max_size=2))
@pytest.mark.filterwarnings("ignore")
def test_a_corrupt_tiff_gives_an_image_or_an_image_error(values, at, noise):
    content = tiff(values[:8, :8], photometric="rgb", compression="zlib")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RATTA_MAX_MEGAPIXELS", "1")
        try:
            assert decode(content[:at] + noise + content[at + 2 :]).mode == "RGB"
        except ImageError as error:
            assert "\n" not in str(error)


def test_a_plain_install_reads_deep_colour_and_names_the_extras(write, tmp_path):
    sideways = {"extratags": [(274, "H", 1, 6)], "compression": "lzw", "predictor": True}
    readable = [
        imagecodecs.png_encode(TWELVE_BITS),
        tiff(TWELVE_BITS),
        tiff(np.rot90(TWELVE_BITS), **sideways),
        tiff(TWELVE_BITS, compression="lzw", byteorder=">"),
        tiff(np.dstack([PHOTO, PHOTO[::-1, :, 0] // 2]), photometric="rgb", compression="lzw"),
        banded(np.dstack([TWELVE_BITS, TWELVE_BITS]), planar=True, compression="zlib", predictor=True),
    ]
    refused = [
        banded(TWELVE_BITS.repeat(2, 2), compression="lzw"),
        imagecodecs.jpeg2k_encode(TWELVE_BITS),
        imagecodecs.jpegxl_encode(PHOTO),
        dng(True),
    ]
    paths = [write(content, str(number)) for number, content in enumerate(readable + refused)]
    code = """
import sys
sys.modules.update(imagecodecs=None, rawpy=None)
from ratta._inputs.images.decoder import ImageError, decode
assert "tifffile" not in sys.modules
for path in sys.argv[1:]:
    try:
        decode(path).save(path + ".png")
    except ImageError as error:
        print(str(error).split("run ")[-1])
"""
    run = subprocess.run([sys.executable, "-c", code, *paths], check=True, capture_output=True, text=True)
    assert run.stdout.splitlines() == [f'pip install "ratta[{name}]"' for name in [*["codecs"] * 3, "raw"]]
    for number in range(len(readable)):
        assert gap(decode(tmp_path / f"{number}.png"), PHOTO) == 0


@pytest.mark.shared
def test_the_awkward_files(shared):
    folder = shared / "data" / "awkward"
    for kind, count in (("colour", 7), ("grey", 3)):
        paths = sorted(folder.glob(f"{kind}-*"))
        expected = np.asarray(decode(folder / f"{kind}.png"))
        assert len(paths) >= count
        for path in paths:
            has_data = np.abs(tifffile.imread(path) + 0.0) < 30000 if kind == "grey" else ...
            assert looks_like(np.asarray(decode(path))[has_data][None], expected[has_data][None]), path.name
    assert np.asarray(decode(folder / "white-drawing.png")).std() > 30
