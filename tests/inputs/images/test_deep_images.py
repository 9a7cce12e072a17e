"""Scaling images of more than 8 bits, and choosing their bands."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from image_files import GREY, PHOTO, SHARES, TWELVE_BITS, banded, gap, looks_like, saved, tiff
from PIL import Image

from ratta import ImageError
from ratta._inputs.images.decoder import decode, looks_like_image, page_numbers, read_image, upright_size
from ratta._inputs.images.rendering import Rendering


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("uint16", 0, 4095),
        ("uint16", 0, 3000),
        ("uint16", 0, 1100),
        ("uint16", 0, 60),
        ("uint16", 28000, 31000),
        ("int16", -1000, 400),
        ("int16", 0, 10000),
        ("int8", -128, 127),
        ("uint32", 0, 10**6),
        ("float16", 0, 1),
        ("float32", 0, 0.3),
        ("float32", 280, 310),
        ("float64", -1e-9, 1e-9),
    ],
)
@pytest.mark.parametrize("shares", [SHARES, GREY], ids=["colour", "grey"])
def test_deep_values_are_scaled_by_the_range_in_use(dtype, black, white, shares):
    values = (black + shares * (white - black)).astype(dtype)
    assert looks_like(decode(values), shares * 255)
    assert decode(tiff(values, photometric="rgb" if values.ndim == 3 else None)) == decode(values)


@pytest.mark.parametrize(("dtype", "top"), [("uint16", 65535), ("uint16", 4095), ("float32", 1), (int, 255)])
def test_a_well_exposed_image_is_not_stretched(dtype, top):
    soft = 0.2 + 0.6 * SHARES
    assert gap(decode((soft * top).astype(dtype)), soft * 255) < 0.6


@pytest.mark.parametrize(("dtype", "top"), [("uint16", 65535), ("float32", 1), ("float32", 255), (int, 255)])
def test_a_dim_8_bit_picture_in_a_wider_type_keeps_its_pixels(dtype, top):
    dim = 60 + PHOTO // 10
    assert gap(decode((dim * (top / 255)).astype(dtype)), dim) == 0


def test_a_dark_object_on_blown_white_is_not_stretched():
    shares = np.where(GREY > 0.5, np.minimum(1, 0.2 + 20 * (GREY - 0.5)), 0.4 * GREY)
    assert gap(decode((shares * 65535).astype(np.uint16)), shares * 255) < 0.6


@pytest.mark.parametrize("channels", [[0], [0, 3], [0, 1, 2], [0, 1, 2, 3]])
def test_a_png_keeps_its_low_bytes(channels):
    values = np.dstack([TWELVE_BITS, np.full(GREY.shape, 65535, np.uint16)])[:, :, channels]
    content = imagecodecs.png_encode(values.squeeze().copy())
    expected = PHOTO if len(channels) > 2 else PHOTO[:, :, 0]
    assert gap(decode(content), expected) == 0
    assert gap(decode(Image.open(io.BytesIO(content))), expected) == 0


def test_ppm_and_jpeg_2000_keep_their_low_bytes():
    assert gap(decode(b"P6 96 64 65535\n" + TWELVE_BITS.astype(">u2").tobytes()), PHOTO) == 0
    assert gap(decode(imagecodecs.jpeg2k_encode(TWELVE_BITS)), PHOTO) == 0


def test_a_deep_pngs_clear_colour_is_white():
    values = TWELVE_BITS.copy()
    values[:8] = 60000
    content = imagecodecs.png_encode(values)
    chunk = b"tRNS" + struct.pack(">3H", 60000, 60000, 60000)
    chunk = struct.pack(">I", 6) + chunk + struct.pack(">I", zlib.crc32(chunk))
    image = np.asarray(decode(content[:33] + chunk + content[33:]))
    assert (image[:8] == 255).all() and gap(image[8:], PHOTO[8:]) == 0


def test_a_tiff_that_the_caller_opened_keeps_its_low_bytes():
    image = Image.open(io.BytesIO(tiff(np.stack([TWELVE_BITS[::-1], TWELVE_BITS]))))
    image.seek(1)
    assert gap(decode(image), PHOTO) == gap(decode(image), PHOTO) == 0


@pytest.mark.parametrize(
    ("dtype", "black", "white", "fill"),
    [
        ("int16", 0, 3000, -32768),
        ("int16", 0, 10000, -9999),
        ("uint16", 0, 4095, 65535),
        ("uint16", 28000, 31000, 0),
        ("int32", 0, 3000, -(2**31)),
        ("float32", 280, 310, 0),
        *(("float32", 0, 1, fill) for fill in (-3.4e38, 9.97e36, -9999, np.nan, np.inf, -np.inf)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_fills_are_left_out_of_the_range(dtype, black, white, fill):
    values = (black + GREY * (white - black)).astype(dtype)
    values[:40] = fill
    assert gap(np.asarray(decode(tiff(values)))[40:], decode(values[40:])) < 1
    assert looks_like(np.asarray(decode(values))[40:], GREY[40:] * 255)


def test_a_stated_no_data_value_is_black():
    values = TWELVE_BITS[:, :, 0].copy()
    values[:30] = 54321
    content = tiff(values, extratags=[(42113, "s", 0, "54321")])
    for source in (content, Image.open(io.BytesIO(content)), np.ma.masked_equal(values, 54321)):
        image = np.asarray(decode(source))
        assert not image[:30].any() and gap(image[30:], PHOTO[30:, :, 0]) == 0


@pytest.mark.parametrize("hot", [[65535], [16000], [9000, 20000, 41000, 65000, 65535]])
def test_hot_pixels_do_not_darken_an_image(hot):
    values = TWELVE_BITS.copy()
    values[0, : len(hot)] = np.array(hot)[:, None]
    assert gap(np.asarray(decode(values))[1:], PHOTO[1:]) == 0


def test_a_mask_keeps_its_few_pixels():
    mask = np.zeros((64, 64), np.uint16)
    mask[3, 3] = 1
    assert decode(mask).getpixel((3, 3)) == (255, 255, 255)


@given(
    arrays.arrays(
        st.sampled_from(["u2", ">u2", "i1", "i4", "u8", "i8", "f2", "f4", "f8", "?"]).map(np.dtype),
        st.tuples(st.integers(1, 6), st.integers(1, 6)),
    )
)
@pytest.mark.filterwarnings("error")
def test_scaling_keeps_the_order_of_values(values):
    shown = np.asarray(decode(values))[:, :, 0].astype(int)
    is_data = (np.abs(values.astype(float)) < 1e19) | (values.dtype.kind != "f")
    assert (np.diff(shown[is_data][np.argsort(values[is_data])]) >= 0).all()


def test_a_range_fixes_black_and_white_of_deep_data_alone():
    rendering = Rendering(range=(1000, 2020))
    values = np.array([[0, 1000, 1400, 2020, 9000]], np.int16)
    assert np.asarray(decode(tiff(values), rendering))[0, :, 0].tolist() == [0, 0, 100, 255, 255]
    assert gap(decode(PHOTO, rendering), PHOTO) == 0


@pytest.mark.parametrize("count", [4, 5, 13])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "predictor": True}, {"compression": "zstd", "tile": (32, 32)}]
)
def test_many_bands_give_the_first_three_or_those_asked_for(count, planar, options, write):
    values = np.dstack([TWELVE_BITS, *[4095 - TWELVE_BITS[:, :, 0]] * (count - 3)])
    path = write(banded(values, planar, **options))
    image, (note,) = read_image(path)
    assert gap(image, PHOTO) == 0 and "--bands" in note
    image, notes = read_image(path, Rendering(bands=(count, 3, 2)))
    assert gap(image, np.dstack([255 - PHOTO[:, :, 0], PHOTO[:, :, 2], PHOTO[:, :, 1]])) == 0 and not notes
    assert (len(page_numbers(path)), upright_size(path), looks_like_image(path)) == (1, (96, 64), True)
    with pytest.raises(ImageError, match=f"no band 14: the image has {count} bands"):
        decode(path, Rendering(bands=(14,)))


def test_bands_saved_with_no_word_on_their_layout(write):
    values = np.dstack([TWELVE_BITS, TWELVE_BITS])
    assert page_numbers(write(tiff(values))) == [1]
    assert gap(decode(tiff(values)), PHOTO) == gap(decode(values), PHOTO) == 0
    infrared_marked_as_alpha = np.dstack([TWELVE_BITS, TWELVE_BITS[:, :, 0] // 3])
    assert gap(decode(tiff(infrared_marked_as_alpha, photometric="rgb")), PHOTO) == 0


def test_bands_of_an_ordinary_image():
    content = saved(Image.fromarray(np.dstack([PHOTO, PHOTO[::-1, :, 0]])), "PNG")
    assert gap(decode(content, Rendering(bands=(4,))), PHOTO[::-1, :, 0]) == 0
    assert gap(decode(Image.fromarray(PHOTO), Rendering(bands=(3, 2, 1))), PHOTO[:, :, ::-1]) == 0
    with pytest.raises(ImageError, match="no band 2: the image has 1 band"):
        decode(Image.new("L", (4, 4)), Rendering(bands=(2,)))


@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha"])
@pytest.mark.parametrize(("dtype", "top"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_real_alpha_stays_alpha(kind, dtype, top):
    alpha = np.ones((64, 96, 1))
    alpha[:20] = 0
    alpha[20:30] = 0.6
    values = np.dstack([SHARES * (alpha if kind == "assocalpha" else 1), alpha]) * top
    image, notes = read_image(tiff(values.astype(dtype), photometric="rgb", extrasamples=[kind]))
    assert gap(image, PHOTO * alpha + 255 * (1 - alpha)) < 1 and not notes


def test_zero_may_be_white():
    assert gap(decode(tiff(TWELVE_BITS[:, :, 0], photometric="miniswhite")), 255 - PHOTO[:, :, 0]) == 0


def test_bands_count_towards_the_limit_before_decoding(monkeypatch):
    monkeypatch.setenv("RATTA_MAX_MEGAPIXELS", "0.01")
    assert decode(tiff(TWELVE_BITS)).size == (96, 64)
    with pytest.raises(ImageError, match=r"96 x 64 with 13 bands.*RATTA_MAX_MEGAPIXELS"):
        decode(banded(np.zeros((64, 96, 13), np.uint16))[:1000])
