"""What a folder holds besides images: zip files, and things that are not read."""

import hashlib
import json
import zipfile

import pytest
from image_files import PHOTO, gap, saved
from PIL import Image

from ratta import ImageError
from ratta._base.parts import Part, Region
from ratta._inputs.files.folders import ImageFiles, Kinds
from ratta._inputs.files.splitting import Splitter, Splitting
from ratta._inputs.images.decoder import decode, file_id
from ratta._inputs.images.part_reading import read_part
from ratta._inputs.images.rendering import AUTOMATIC

PNG = saved(Image.fromarray(PHOTO), "PNG")


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return str(path)


def test_what_is_not_read_is_counted_by_kind_in_one_line(tmp_path, caplog):
    (tmp_path / "a.png").write_bytes(PNG)
    for name in (
        "a.png.xmp",
        "a.txt",
        "labels.ratta",
        "Thumbs.db",
        "sky.fits",
        "b.7z",
        "c.7Z",
        "x",
        ".b.png",
    ):
        (tmp_path / name).write_text("no image")
    (tmp_path / ".labels.index").mkdir()
    (tmp_path / "card").symlink_to("unmounted/card")
    (tmp_path / "gone.jpg").symlink_to("gone.jpg")
    assert list(ImageFiles([tmp_path])) == [str(tmp_path / "a.png")]
    assert caplog.messages == [
        "Passed over 2 broken links, 2 .7z files, 1 hidden image, 1 FITS file (.fits), "
        "1 file of no known kind."
    ]


def test_images_in_a_zip_are_files_like_any_other(tmp_path, caplog):
    clutter = {"__MACOSX/._a.png": PNG, "../up.png": PNG, "in/b.mp4": b"x", "in/": b"", "table.tsv": b"x"}
    path = zipped(tmp_path / "Export.ZIP", {"in/a #1.png": PNG, "bare": PNG, **clutter})
    bare, name = ImageFiles([tmp_path], kinds=Kinds())
    assert [bare, name] == [f"{path}#bare", f"{path}#in/a #1.png"] == list(ImageFiles([path], kinds=Kinds()))
    assert "1 zipped video, 1 .tsv file" in caplog.text
    assert list(ImageFiles([name])) == [name]
    assert (gap(decode(name), PHOTO), file_id(name)) == (0, hashlib.sha256(PNG).hexdigest())
    assert Splitter(Splitting(tiles=64), []).parts(name)[-1] == (last := Part(Region(32, 0, 64, 64)))
    assert gap(read_part(name, last, AUTOMATIC, 1024).image, PHOTO[:, 32:]) == 0
    with pytest.raises(ImageError, match="no such member"):
        decode(f"{path}#b.png")


@pytest.mark.parametrize(("limit", "value"), [("RATTA_MAX_ZIP_MEMBERS", "1"), ("RATTA_MAX_ZIP_MB", "0.5")])
def test_a_zip_past_a_limit_is_refused_whole(limit, value, tmp_path, monkeypatch):
    path = zipped(tmp_path / "a.zip", {"a.png": PNG, "b.png": bytes(10**6)})
    monkeypatch.setenv(limit, value)
    files = ImageFiles([path], kinds=Kinds())
    assert not list(files) and limit in files.unreadable_folders[path]


def test_a_damaged_zip_or_member_names_the_cause(tmp_path, monkeypatch):
    path = tmp_path / "a.zip"
    zipped(path, {"a.png": PNG, "b.png": PNG[::-1], "c.png": bytes(10**6)})
    content = path.read_bytes()
    path.write_bytes(content[:100] + b"????" + content[104:])
    monkeypatch.setenv("RATTA_MAX_IMAGE_MB", "0.5")
    for member, cause in (("a.png", "zip file is damaged"), ("b.png", "not an image"), ("c.png", "IMAGE_MB")):
        with pytest.raises(ImageError, match=cause):
            decode(f"{path}#{member}")
    path.write_bytes(content[:500])
    assert "cannot be read" in ImageFiles([tmp_path], kinds=Kinds()).unreadable_folders[str(path)]


def test_a_zip_is_indexed_once_and_classified_by_its_boxes(ratta, siglip, tmp_path):
    path = zipped(tmp_path / "a.zip", {"in/a.png": PNG})
    add = ("index", "add", tmp_path / "index", path, "--model", siglip, "--backend", "torch")
    assert "Added 1 image" in ratta(*add).out and "Added 0 images" in ratta(*add).out
    found = [{"category": category, "conf": 1, "bbox": [0, 0, 0.25 * int(category), 1]} for category in "12"]
    (tmp_path / "md.json").write_text(json.dumps({"images": [{"file": "in/a.png", "detections": found}]}))
    flags = ("--boxes", tmp_path / "md.json", "--box-categories", "person", "--format", "jsonl")
    run = ratta("classify", path, "--classes", "red,blue", "--index", add[2], "--backend", "torch", *flags)
    row = json.loads(run.out)
    assert (row["image"], row["category"], row["region"]["width"]) == (f"{path}#in/a.png", "person", 48)
