import io
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from ratta import ImageError
from ratta._base import work
from ratta._inputs.images import decoder as images
from ratta._inputs.images import jpegs, pictures
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.pixel_budget import ALL_THE_ROOM, room_for
from ratta._inputs.images.reducing import needed_side, reduction

SIDE = needed_side(224, crops=False)
LONG_ENOUGH = 10
A_MOMENT = 0.5


def saved(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def noise(*size):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))


def red_and_blue_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")


@pytest.fixture(scope="module")
def photo():
    """Stored on its side. Upright and in its true colours, it is blue above and green below."""
    image = Image.new("RGB", (4000, 3000), "lime")
    image.paste("red", (0, 0, 2000, 3000))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(image, exif=exif, icc_profile=red_and_blue_swapped())


@pytest.mark.parametrize(
    ("input_side", "crops", "side"),
    [(224, False, 374), (384, False, 640), (32, False, 320), (224, True, 1024), (768, True, 1280)],
)
def test_the_side_follows_the_model(input_side, crops, side):
    assert needed_side(input_side, crops=crops) == side


@given(st.integers(1, 20_000), st.integers(1, 20_000), st.integers(1, 2000))
def test_reducing_keeps_the_side(width, height, side):
    factor = reduction((width, height), side)
    short = min(width, height)
    assert short // factor >= min(short, side)
    assert factor == 1 if short < 900 else short // (factor + 1) < side


def test_a_photo_is_read_at_an_eighth_upright_and_in_its_colours(photo):
    image = Picture(photo, side=SIDE).image
    assert image.size == (375, 500)
    assert image.getpixel((180, 100)) == pytest.approx((0, 0, 255), abs=4)
    assert image.getpixel((180, 400)) == pytest.approx((0, 255, 0), abs=4)
    assert Picture(photo).image.size == (1500, 2000)


def test_damage_is_seen_at_an_eighth(photo):
    assert Picture(photo[:-2], side=SIDE).decoded.notes == (jpegs.CUT_SHORT,)
    with pytest.raises(ImageError, match="cut short"):
        _ = Picture(photo[: len(photo) // 2], side=SIDE).image


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_modest_image_keeps_its_pixels(kind):
    content = saved(noise(899, 1200), kind)
    assert Picture(content, side=SIDE).image.tobytes() == Image.open(io.BytesIO(content)).tobytes()


@pytest.mark.parametrize(
    ("part", "size"), [("", (500, 400)), ("#page=1", (500, 400)), ("#xywh=0,0,1000,900", (500, 450))]
)
def test_other_formats_and_parts_are_reduced(part, size, tmp_path):
    Image.new("L", (1500, 1200)).save(tmp_path / "a.tif")
    assert Picture(f"{tmp_path / 'a.tif'}{part}", side=SIDE).image.size == size


def test_one_profile_serves_images_of_any_mode_on_any_thread():
    profile = red_and_blue_swapped()
    originals = [noise(64, 64).convert(mode) for mode in ("RGB", "L", "RGBA")] * 8
    contents = [saved(image, "PNG", icc_profile=profile) for image in originals]
    for original, image in zip(originals, work.read_ahead(images.decode, contents), strict=True):
        swapped = np.asarray(original.convert("RGB"), int)[..., ::-1]
        assert np.abs(swapped - np.asarray(image)).max() <= 3


@pytest.mark.parametrize(("attribute", "step"), [("decoded", "read_image"), ("id", "picture_digest")])
def test_two_pictures_are_read_at_once_and_each_only_once(attribute, step, monkeypatch):
    monkeypatch.setattr(work, "usable_cores", lambda: 2)
    together = threading.Barrier(2, timeout=LONG_ENOUGH)
    monkeypatch.setattr(pictures, step, lambda *_, **__: together.wait())
    two = [Picture(b"one"), Picture(b"other")]
    found = list(work.read_ahead(lambda picture: getattr(picture, attribute), two))
    assert sorted(found) == [0, 1]
    assert [getattr(picture, attribute) for picture in two] == found


@pytest.mark.parametrize("cores", [1, 3])
def test_a_reading_thread_for_each_core(cores, monkeypatch):
    monkeypatch.setattr(work, "usable_cores", lambda: cores)
    together = threading.Barrier(cores, timeout=LONG_ENOUGH)

    def thread(_):
        together.wait()
        return threading.get_ident()

    assert len(set(work.read_ahead(thread, range(4 * cores)))) == cores


def test_only_large_decodes_wait_for_room(photo):
    reduced, whole = (
        threading.Thread(target=images.read_image, args=[photo], kwargs={"side": side}, daemon=True)
        for side in (SIDE, None)
    )
    with room_for(ALL_THE_ROOM), room_for(ALL_THE_ROOM):
        whole.start()
        reduced.start()
        reduced.join(LONG_ENOUGH)
        whole.join(A_MOMENT)
        assert (reduced.is_alive(), whole.is_alive()) == (False, True)
    whole.join(LONG_ENOUGH)
    assert not whole.is_alive()
