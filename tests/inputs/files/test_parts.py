"""Frames, pages, tiles and boxes, from the file to the answer."""

import csv
import io
import shutil

import av
import numpy as np
import pytest
import tifffile
import tiny
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ratta import Classifier, ImageError, Index, UsageError
from ratta._base.parts import Part, Region, group_of, part_id, part_name, split_name
from ratta._inputs.files.folders import ImageFiles, Kinds
from ratta._inputs.files.splitting import tiles
from ratta._inputs.images.pictures import Picture
from ratta._inputs.images.video import Video

RATE = 10
NOISE = np.random.default_rng(0).integers(256, size=(100, 150, 3), dtype=np.uint8)


def write_video(path, frames=45, codec="mpeg4", rotation=0):
    """The brightness of a frame is five times its number."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=RATE, width=64, height=48)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(frames):
            pixels = np.full((48, 64, 3), 5 * number, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return str(path)


@pytest.fixture(scope="module")
def classifier(index):
    return Classifier(["red", "green", "blue"], index)


@pytest.fixture
def noise(tmp_path):
    (tmp_path / "site").mkdir()
    Image.fromarray(NOISE).save(tmp_path / "site/a.png")
    return str(tmp_path / "site/a.png")


@given(st.integers(1, 300), st.integers(1, 300), st.integers(8, 400))
def test_tiles_are_alike_and_cover_the_image(width, height, side):
    covered = np.zeros((height, width), int)
    regions = list(tiles(width, height, side))
    for each in regions:
        covered[each.y : each.y + each.height, each.x : each.x + each.width] += 1
    assert covered.min() == 1
    assert covered.sum() == len(set(regions)) * min(side, width) * min(side, height)


@given(
    st.text(min_size=1), st.none() | st.integers(0, 10**8), st.none() | st.tuples(*[st.integers(0, 9999)] * 4)
)
def test_a_part_is_found_again_from_its_name(stem, milliseconds, box):
    part = Part(box and Region(*box), None if milliseconds is None else milliseconds / 1000)
    assert split_name(part_name(f"{stem}.mp4", part)) == (f"{stem}.mp4", part)
    assert group_of(part_id("ab" * 32, part)) == group_of("ab" * 32)


def test_a_file_whose_name_looks_like_a_part_is_whole(noise):
    odd = shutil.copy(noise, f"{noise}#page=2")
    assert Picture(odd).id == Picture(noise).id


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.AVI", "mjpeg"),
        ("b.avi", "mpeg4"),
        ("a.m2ts", "libx264"),
        ("a:b.mkv", "mpeg4"),
    ],
)
def test_each_frame_is_the_one_at_its_time_in_any_order(tmp_path, name, codec):
    video = Video(write_video(tmp_path / name, codec=codec))
    assert video.times(1.5) == [0, 1.5, 3]
    assert len(video.times(0.001)) == len(video.times(1e-320)) == 45
    for time in (0, 0.1, 4.4, 1.5, 1.5, 3):
        assert np.asarray(video.frame(time)).mean() == pytest.approx(5 * RATE * time, abs=2.4)
    with pytest.raises(ImageError, match="ends before 9 s"):
        video.frame(9)


def test_a_phone_video_is_upright(tmp_path):
    assert Picture(write_video(tmp_path / "a.mov", rotation=90) + "#t=0").image.size == (48, 64)


def test_a_playlist_in_a_videos_name_opens_no_other_file(tmp_path):
    write_video(tmp_path / "other.mp4")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(ImageError, match="cannot be read"):
        Video(str(tmp_path / "a.mp4"))


def test_a_clip_has_an_answer_a_frame_and_one_of_its_own(classifier, tmp_path):
    clip = write_video(tmp_path / "a.mp4")
    (tmp_path / "b.mp4").write_bytes(b"not a video")
    *frames, whole, broken = classifier.predict_many(tmp_path, every=2)
    assert [(each.image, each.time) for each in frames] == [(clip, 0), (clip, 2), (clip, 4)]
    assert (whole.image, whole.time, whole.frames) == (clip, None, 3)
    scores = [score.score for each in frames for score in each.top if score.label == whole.label]
    assert whole.score == pytest.approx(np.mean(scores))
    assert "the video cannot be read" in broken.error
    assert classifier.predict(clip).frames == 5


def test_the_pages_of_a_stack(classifier, tmp_path):
    pages = [tiny.picture(colour) for colour in ("red", "blue")]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    *answers, whole = classifier.predict_many(tmp_path, pages=True)
    assert [each.page for each in answers] == [1, 2]
    assert whole.frames == 2
    assert answers[1].score == pytest.approx(classifier.predict(pages[1]).score, abs=1e-4)
    assert len(list(classifier.predict_many(tmp_path))) == 1


def test_a_tile_is_classified_as_its_crop_would_be(classifier, noise):
    answers = list(classifier.predict_many([noise], tiles=64))
    assert len(answers) == 6
    assert answers[-1].to_dict()["region"] == {"x": 86, "y": 36, "width": 64, "height": 64}
    assert np.array_equal(Picture(f"{noise}#xywh=86,36,64,64").image, NOISE[36:, 86:])
    assert answers[-1].score == pytest.approx(classifier.predict(NOISE[36:, 86:]).score, abs=1e-4)


def test_too_many_parts_are_refused(classifier, noise, monkeypatch):
    monkeypatch.setenv("RATTA_MAX_PARTS", "5")
    (answer,) = classifier.predict_many([noise], tiles=64)
    assert "RATTA_MAX_PARTS" in answer.error


def test_a_folder_gives_video_and_raw_only_when_asked(tmp_path, caplog):
    for name in ("a.CR2", "a.JPG", "b.nef", "c.MP4", "d.CR3", "d.HIF"):
        (tmp_path / name).write_bytes(b"x")

    def found(**kinds):
        return [path[-5:] for path in ImageFiles([tmp_path], kinds=Kinds(**kinds))]

    assert found() == ["a.JPG", "d.HIF"]
    assert caplog.messages == [
        "Passed over 1 camera RAW file, 1 video, 2 RAW twins of photos that are read; "
        "to read more, add --every SECONDS and --raw."
    ]
    assert found(raw=True, video=True) == ["a.JPG", "b.nef", "c.MP4", "d.HIF"]


def test_braces_and_wildcards_that_no_shell_expanded(tmp_path):
    folder = tmp_path / "trip [2]"
    folder.mkdir()
    for name in ("00.png", "01.png", "{00..01}.jpg"):
        (folder / name).write_bytes(b"x")
    both = [str(folder / "00.png"), str(folder / "01.png")]
    assert list(ImageFiles([folder / "{00..01}.png"])) == list(ImageFiles([folder / "*.png"])) == both
    assert len(ImageFiles([folder / "{00..01}.jpg"])) == 1
    with pytest.raises(UsageError, match=r"no such file or folder: .*02\.png"):
        ImageFiles([folder / "{00..99}.png"])


def test_parts_are_indexed_once_follow_a_move_and_go_with_their_file(ratta, siglip, noise, tmp_path):
    write_video(tmp_path / "site/b.mp4")
    index = tmp_path / "index"
    flags = ("--tiles", 64, "--every", 2, "--model", siglip)
    assert "Added 9 images" in ratta("index", "add", index, tmp_path / "site", *flags).out
    moved = (tmp_path / "site").rename(tmp_path / "moved")
    assert "9 moved" in ratta("index", "add", index, moved, *flags).out
    assert Index.open(index).remove(missing=True) == 0
    run = ratta("classify", moved, "--classes", "red,blue", "--index", index, "--format", "csv", *flags)
    rows = list(csv.DictReader(io.StringIO(run.out)))
    assert [row["time"] for row in rows[6:]] == ["0.0", "2.0", "4.0", ""]
    assert Index.open(index).remove(moved / "a.png") == 6


def test_an_index_records_its_bands_and_range(ratta, siglip, tmp_path):
    bands = np.zeros((40, 40, 5), np.uint16)
    bands[..., 3] = np.arange(40) * 10 + 1000
    tifffile.imwrite(scene := tmp_path / "a.tif", bands, photometric="minisblack", planarconfig="contig")
    index = tmp_path / "index"
    assert (
        ratta("index", "add", index, scene, "--bands", "4,3,2", "--range", "0,3000", "--model", siglip).code
        == 0
    )
    opened = Index.open(index)
    (match,) = opened.search(image=scene)
    assert match.score > 0.999
    shown = np.asarray(Image.open(io.BytesIO(opened.thumbnails([match.id])[match.id])))
    assert shown.mean((0, 1)) == pytest.approx([255 * 1195 / 3000, 0, 0], abs=3)
    refused = ratta("index", "add", index, scene, "--range", "0,10000")
    assert refused.code == 2
    assert "built with --bands 4,3,2 --range 0,3000, not --range 0,10000" in refused.err

    Classifier(["red", "blue"], opened).save(tmp_path / "file")
    alone = Classifier(
        ["red", "blue"], model=siglip, method="zero-shot", bands=(4, 3, 2), value_range=(0, 3000)
    )
    loaded = Classifier.load(tmp_path / "file", method="zero-shot")
    assert loaded.predict(bands).score == pytest.approx(alone.predict(scene).score, abs=1e-3)
