"""A picture's id outlives any change to its metadata, and no change to its pixels."""

import io
import struct
from datetime import datetime

import av
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import PHOTO, TWELVE_BITS, saved, tiff
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from places import DATA
from retagging import exif, retag

from ratta._base.parts import Part, Region, part_name
from ratta._inputs.images.digests import picture_digest
from ratta._inputs.images.identities import file_tags, sample_checksum, sample_id, turned_part
from ratta._inputs.images.pictures import Picture

TAGS = exif(6, "2025:05:02 12:10:00")
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
NOTE = PngInfo()
NOTE.add_text("Comment", "a pug")


def by_pillow(kind, plain, tags):
    return lambda pixels, tagged: saved(Image.fromarray(pixels), kind, **plain, **(tags if tagged else {}))


def boxed(content, tagged):
    return content + (struct.pack(">I4s", 8 + len(XMP), b"xml ") + XMP if tagged else b"")


def deep_png(pixels, tagged):
    grey = Image.fromarray(pixels[:, :, 0].astype(np.uint16) * 16)
    return saved(grey, "PNG", pnginfo=NOTE if tagged else None)


def stack(pixels, tagged):
    tags = {"description": "a pug", "extratags": [(274, "H", 1, 6)]} if tagged else {}
    return tiff(np.stack([PHOTO, pixels]), photometric="rgb", compression="zlib", metadata=None, **tags)


WRITERS = {
    "jpeg": by_pillow("JPEG", {}, {"exif": TAGS, "xmp": XMP, "comment": "a pug", "dpi": (300, 300)}),
    "progressive": by_pillow("JPEG", {"progressive": True}, {"exif": TAGS}),
    "trailer": lambda pixels, tagged: saved(Image.fromarray(pixels), "JPEG") + b"\xff\xda more" * tagged,
    "png": by_pillow("PNG", {}, {"pnginfo": NOTE, "exif": TAGS, "compress_level": 1}),
    "deep png": deep_png,
    "webp": by_pillow("WEBP", {}, {"exif": TAGS, "xmp": XMP}),
    "avif": by_pillow("AVIF", {"speed": 10}, {"exif": TAGS, "xmp": XMP}),
    "gif": by_pillow("GIF", {}, {"comment": "a pug"}),
    "tiff": by_pillow("TIFF", {}, {"description": "a pug", "dpi": (300, 300)}),
    "stack": stack,
    "jpeg 2000": lambda pixels, tagged: boxed(saved(Image.fromarray(pixels), "JPEG2000"), tagged),
    "jpeg xl": lambda pixels, tagged: boxed(
        bytes(imagecodecs.jpegxl_encode(pixels, effort=1, usecontainer=tagged)), tagged
    ),
    "ppm": lambda pixels, tagged: b"P6\n" + b"# a pug\n" * tagged + b"96 64\n255\n" + pixels.tobytes(),
}


def digest(content):
    return picture_digest(io.BytesIO(content))


@pytest.mark.parametrize("kind", WRITERS)
def test_tags_do_not_change_a_digest_and_pixels_do(kind):
    edited = PHOTO.copy()
    edited[-8:, -8:] ^= 0x80
    plain, tagged, other = (WRITERS[kind](*each) for each in ((PHOTO, False), (PHOTO, True), (edited, False)))
    assert plain != tagged
    assert digest(plain) == digest(tagged) != digest(other)


def test_digests_never_change():
    """Projects hold them."""
    assert digest((DATA / "red.heic").read_bytes())[:16] == "6ab7e14dc084e89c"
    assert digest(WRITERS["png"](PHOTO[:1, :1] * 0, False))[:16] == "3a1512c502807399"
    assert digest(tiff(TWELVE_BITS[:2, :2] * 0, photometric="rgb"))[:16] == "7a7dc613592c2f49"
    segments = b"\xff\xd8\xff\xe0\0\3a\xff\xdb\0\3b\xff\xda\0\3c scan \xff\0\xff\xd9"
    assert digest(segments)[:16] == "7d93efc77045703f"


@given(
    st.sampled_from(["jpeg", "gif", "webp", "tiff", "deep png"]), st.integers(1, 400), st.binary(max_size=4)
)
def test_a_damaged_file_still_has_a_digest(kind, place, junk):
    content = WRITERS[kind](PHOTO, True)
    assert len({digest(content[:place] + junk), digest(content)}) == 2


def test_a_video_keeps_its_id_when_it_is_remuxed_with_tags(tmp_path):
    def write(name, frames, **tags):
        with av.open(tmp_path / name, "w") as container:
            container.metadata.update(tags)
            stream = container.add_stream("mpeg4", rate=5, width=96, height=64)
            for pixels in (*frames, None):
                container.mux(stream.encode(pixels if pixels is None else av.VideoFrame.from_ndarray(pixels)))
        return str(tmp_path / name)

    plain = write("a.mp4", [PHOTO, PHOTO])
    tagged = write("b.mp4", [PHOTO, PHOTO], title="a pug", creation_time="2025-05-02T12:10:00Z")
    assert sample_checksum(plain) != sample_checksum(tagged)
    assert sample_id(plain) == sample_id(tagged) != sample_id(write("c.mp4", [PHOTO, 255 - PHOTO]))
    assert file_tags(tagged).taken == datetime(2025, 5, 2, 12, 10)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "avif"])
def test_the_time_and_the_orientation_are_read(kind, write):
    assert file_tags(str(write(WRITERS[kind](PHOTO, True), "a"))) == (datetime(2025, 5, 2, 12, 10), 6)
    assert file_tags(str(write(WRITERS[kind](PHOTO, False), "b"))) == (None, 1)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_tile_keeps_its_id_and_its_pixels_when_the_photo_is_turned(orientation, write):
    path = write(WRITERS["png"](PHOTO, False), "a.png")
    tile = Part(Region(8, 16, 24, 32))
    before = Picture(part_name(str(path), tile))
    known_as, pixels = before.id, np.sort(np.asarray(before.image), axis=None)
    retag(path, orientation=orientation)
    after = Picture(part_name(str(path), turned_part(str(path), tile, 1)))
    assert after.id == known_as
    np.testing.assert_array_equal(np.sort(np.asarray(after.image), axis=None), pixels)
