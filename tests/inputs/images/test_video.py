"""Videos as cameras really write them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from image_files import PHOTO, gap

from ratta import ImageError
from ratta._inputs.images.video import Video


def write_video(path, frames, codec="mjpeg", pixels="yuvj420p", prepare=lambda stream: None, **tags):
    with av.open(path, "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=10, width=96, height=64)
        stream.pix_fmt = pixels
        prepare(stream)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return str(path)


def grey(level):
    return np.full(PHOTO.shape, level, np.uint8)


def test_a_tag_that_is_not_utf_8_spoils_nothing(tmp_path):
    path = tmp_path / "a.avi"
    write_video(path, [PHOTO], comment="21?C")
    packets = list(Video(str(path)).packets())
    path.write_bytes(path.read_bytes().replace(b"21?C", b"21\xb0C"))
    assert gap(Video(str(path)).frame(0), PHOTO) < 10
    assert list(Video(str(path)).packets()) == packets != []


def test_damaged_frames_lose_no_others(tmp_path):
    path = tmp_path / "a.avi"
    write_video(path, [grey(5 * number) for number in range(45)])
    content = bytearray(path.read_bytes())
    with av.open(path) as container:
        for number, packet in enumerate(container.demux()):
            if number in (0, 4, 10, *range(20, 30)):
                start = content.index(b"\xff\xd8", packet.pos)
                content[start : start + packet.size] = bytes(packet.size)
    path.write_bytes(content)
    video = Video(str(path))
    assert video.upright_size == (96, 64)
    for time, number in ((0, 1), (1, 11), (2, None), (3, 30), (4, 40), (1.5, 15)):
        if number is None:
            with pytest.raises(ImageError, match="damaged at 2 s"):
                video.frame(time)
        else:
            assert np.mean(video.frame(time)) == pytest.approx(5 * number, abs=2)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_every_turn_and_mirror_is_applied(turns, mirrored, tmp_path):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    expected = np.rot90(PHOTO, turns)
    frame = Video(write_video(tmp_path / "a.mov", [PHOTO], prepare=prepare)).frame(0)
    assert gap(frame, expected[:, ::-1] if mirrored else expected) < 10


def test_pixels_that_are_not_square(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    assert Video(write_video(tmp_path / "a.mp4", [PHOTO], "mpeg4", "yuv420p", prepare)).upright_size == (
        128,
        64,
    )


@pytest.mark.parametrize(("transfer", "paper", "middle_grey"), [(18, 0.75, 0.38), (16, 0.58, 0.38)])
def test_high_dynamic_range_shows_paper_as_white(transfer, paper, middle_grey, tmp_path):
    """The signals are the reference levels of ITU-R BT.2408."""

    def prepare(stream):
        stream.codec_context.color_trc = transfer

    frames = [grey(round(255 * signal)) for signal in (paper, middle_grey)]
    video = Video(write_video(tmp_path / "a.mkv", frames, "ffv1", "yuv420p10le", prepare))
    assert np.mean(video.frame(0)) > 243
    assert np.mean(video.frame(0.1)) == pytest.approx(100, abs=5)
