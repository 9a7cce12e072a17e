import io
import os
import struct
import subprocess
import sys

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from places import DATA

from ratta import ImageError
from ratta._inputs.files.folders import ImageFiles
from ratta._inputs.images.decoder import decode


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(image, other):
    return np.abs(np.asarray(image, float) - np.asarray(other, float)).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF"])
def test_formats_are_read_by_content(kind, tmp_path):
    (tmp_path / "wrong.HEIC").write_bytes(saved(tiny.picture(), kind))
    assert difference(decode(tmp_path / "wrong.HEIC"), tiny.picture()) < 6


def test_heic():
    image = decode(str(DATA / "red.heic"))
    assert difference(image, tiny.picture(size=(64, 64))) < 8


def test_exif_rotation_is_undone():
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = tiny.picture().transpose(Image.Transpose.ROTATE_90)
    assert difference(decode(saved(sideways, "JPEG", exif=exif, quality=98)), tiny.picture()) < 3


@pytest.mark.parametrize(
    ("kind", "dtype", "top"),
    [
        ("PNG", np.uint16, 65535),
        ("TIFF", np.uint16, 4095),
        ("TIFF", np.float32, 1),
        ("TIFF", np.int32, 65535),
    ],
)
def test_deep_grey_is_rescaled(kind, dtype, top):
    ramp = np.linspace(0, 1, 64).reshape(8, 8)
    image = decode(saved(Image.fromarray((ramp * top).astype(dtype)), kind))
    assert difference(image.convert("L"), ramp * 255) < 1


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_becomes_white(mode):
    clear = saved(Image.new(mode, (4, 4)), "PNG", **({"transparency": 0} if mode == "P" else {}))
    assert decode(clear).getpixel((0, 0)) == (255, 255, 255)


def test_cmyk_becomes_rgb():
    assert difference(decode(saved(tiny.picture().convert("CMYK"), "JPEG", quality=98)), tiny.picture()) < 3


def test_an_embedded_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    red, _, blue = decode(saved(Image.new("RGB", (4, 4), "red"), "PNG", icc_profile=swapped)).getpixel((0, 0))
    assert (red, blue) == pytest.approx((0, 255), abs=3)


def test_an_animation_gives_its_first_frame():
    first = Image.new("RGB", (4, 4), "red")
    second = Image.new("RGB", (4, 4), "blue")
    assert decode(saved(first, "GIF", save_all=True, append_images=[second])).getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"<html>", "not an image"), (saved(tiny.picture(), "JPEG")[:-150], "damaged")],
)
def test_broken_files_name_the_cause(content, cause, tmp_path):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=cause):
        decode(tmp_path / "a.jpg")


@pytest.mark.parametrize("limit", ["RATTA_MAX_MEGAPIXELS", "RATTA_MAX_IMAGE_MB"])
def test_limits_name_their_setting(limit, monkeypatch):
    monkeypatch.setenv(limit, "0.0001")
    with pytest.raises(ImageError, match=limit):
        decode(saved(tiny.picture(), "PNG"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "JPEG2000", "PPM")),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("GIF", {"disposal": 2}),
    ],
)
def test_only_rattas_limit_on_pixels_counts(kind, options, monkeypatch):
    content = saved(tiny.picture(), kind, **options)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert decode(content).size == (48, 40)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))
    monkeypatch.setenv("RATTA_MAX_MEGAPIXELS", "0.001")
    with pytest.raises(ImageError, match="RATTA_MAX_MEGAPIXELS"):
        decode(content)


def test_a_huge_image_is_refused_by_its_header():
    content = saved(tiny.picture(), "GIF")
    with pytest.raises(ImageError, match="RATTA_MAX_MEGAPIXELS"):
        decode(content[:6] + struct.pack("<HH", 60_000, 60_000) + content[10:])


def test_the_host_programs_pillow_is_left_alone():
    code = """
import os, sys, warnings, numpy
from PIL import Image
Image.init()
def state():
    pillow = Image.MAX_IMAGE_PIXELS, dict(Image.OPEN), dict(Image.EXTENSION)
    return pillow, warnings.filters[:], {**os.environ}
before = state()
from ratta._inputs.images.decoder import decode
decode(sys.argv[1])
assert state() == before
"""
    heic = str(DATA / "red.heic")
    subprocess.run([sys.executable, "-c", code, heic], check=True)


@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "BMP"]), st.integers(0, 400), st.binary(max_size=8))
def test_corruption_gives_an_image_or_an_image_error(kind, at, noise):
    content = saved(tiny.picture(), kind)
    try:
        assert decode(content[:at] + noise + content[at + 4 :]).mode == "RGB"
    except ImageError as error:
        assert "\n" not in str(error)


def test_folders_pass_over_clutter(tmp_path, caplog):
    png = saved(tiny.picture(), "PNG")
    (tmp_path / "in").mkdir()
    wanted = ["a b[1]é.JPG", "in/no-suffix", os.fsdecode(b"in/\xff.png")]
    for name in [*wanted, "._x.jpg", ".DS_Store", "Thumbs.db", "x.CR2", "y.mov"]:
        (tmp_path / name).write_bytes(png)
    (tmp_path / "notes.txt").write_text("a side-car")
    (tmp_path / "in/loop").symlink_to(tmp_path)
    assert list(ImageFiles([tmp_path])) == [str(tmp_path / name) for name in wanted]
    assert caplog.messages == ["Passed over 1 camera RAW file, 1 video, 1 .txt file."]
