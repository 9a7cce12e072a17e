"""The rate of `classify` and `index add` on photos of 12 megapixels, beside that on small files.

The photos are synthetic: mosaics of a folder's images with grain, at a phone's bytes a pixel, stored on their
side and in Display P3. HEIC needs `heif-enc`, from libheif. Cores are set by affinity, which needs Linux.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps
from tables import print_table

from ratta import Classifier, Index
from ratta._inputs.files.folders import ImageFiles

SMALL, JPEG, HEIC = "small.jpg", "large.jpg", "large.heic"
TITLES = {SMALL: "Small JPEG", JPEG: "12 MP JPEG", HEIC: "12 MP HEIC"}
# Mirrored, so that a drift in the machine's speed falls on all alike.
TURNS = (SMALL, JPEG, HEIC, JPEG, SMALL)
CORES = (1, 2)
CLASSES = ("animal", "plant", "vehicle", "building", "tool")
SIZE = (4032, 3024)
SMALL_SIZE = (299, 224)
TILES_A_SIDE = 6
GRAIN = 3
JPEG_QUALITY = 93
HEIC_QUALITY = 46
ON_ITS_SIDE = 6
# The primaries of Display P3, as a profile has them: in XYZ, adapted to D50.
DISPLAY_P3 = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.2920, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}
FIXED_POINT_ONE = 2**16


def display_p3() -> bytes:
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, primary in DISPLAY_P3.items():
        (start,) = struct.unpack_from(">4xI", profile, profile.index(tag))
        values = (round(value * FIXED_POINT_ONE) for value in primary)
        struct.pack_into(">4s4x3i", profile, start, b"XYZ ", *values)
    return bytes(profile)


def mosaic(sources: list[str], seed: int) -> Image.Image:
    random = np.random.default_rng(seed)
    width, height = (side // TILES_A_SIDE for side in SIZE)
    photo = Image.new("RGB", SIZE)
    for row, column in np.ndindex(TILES_A_SIDE, TILES_A_SIDE):
        with Image.open(random.choice(sources)) as source:
            photo.paste(ImageOps.fit(source.convert("RGB"), (width, height)), (column * width, row * height))
    grain = GRAIN * random.standard_normal((photo.height, photo.width, 1), np.float32)
    return Image.fromarray((np.asarray(photo) + grain).clip(0, 255).astype(np.uint8))


def make_photos(source: Path, folder: Path, count: int) -> None:
    """Each is another picture, since ratta embeds a picture once, however many files hold it."""
    folder.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = ON_ITS_SIDE
    for seed in range(count):
        small, jpeg, heic = (folder / f"{seed}-{kind}" for kind in TITLES)
        if small.exists():  # It is written last.
            continue
        photo = mosaic(list(ImageFiles([source])), seed)
        photo.save(jpeg, quality=JPEG_QUALITY, exif=exif, icc_profile=display_p3())
        options = ["-q", str(HEIC_QUALITY), "-p", "preset=ultrafast"]
        subprocess.run(["heif-enc", *options, "-o", heic, jpeg], check=True, capture_output=True)
        photo.resize(SMALL_SIZE).save(small, quality=JPEG_QUALITY)


def unseen_copies(photos: Path, kind: str, count: int, scratch: str) -> str:
    """A folder of files that no cache knows. Each ends in a box of padding, which decoders pass over."""
    folder = tempfile.mkdtemp(dir=scratch)
    for at in range(count):
        padding = b"free" + uuid.uuid4().bytes
        content = (photos / f"{at}-{kind}").read_bytes()
        Path(folder, f"{at}-{kind}").write_bytes(content + struct.pack(">I", 4 + len(padding)) + padding)
    return folder


def measure(arguments: argparse.Namespace, photos: Path, scratch: str) -> list[list[str]]:
    """In a process whose cores were set before it began. Every command is warm before it is timed."""
    model = {"model": arguments.model, "backend": arguments.backend}
    index = Index.open(Path(scratch, "index"), create=True, **model)

    def add(folder: str) -> int:
        return index.add(folder).added

    index.add(list(islice(ImageFiles([arguments.source]), arguments.images)))
    classifier = Classifier(CLASSES, index, backend=arguments.backend)

    def classify(folder: str) -> int:
        return sum(not prediction.error for prediction in classifier.predict_many(folder))

    def turns(command: Callable[[str], int]) -> dict[str, np.ndarray]:
        """Images, seconds and processor seconds, for each kind."""
        totals = {kind: np.zeros(3) for kind in TITLES}
        for kind in TURNS:
            count = arguments.images * (1 if kind == HEIC else arguments.cores)
            folder = unseen_copies(photos, kind, count, scratch)
            started, used = time.perf_counter(), time.process_time()
            if command(folder) != count:
                sys.exit(f"Some of the files of the kind {TITLES[kind]} failed.")
            totals[kind] += (count, time.perf_counter() - started, time.process_time() - used)
            if command is add:
                index.remove(folder)
        return totals

    classify(unseen_copies(photos, SMALL, arguments.images, scratch))
    rows = []
    for name, command in (("classify", classify), ("index add", add)):
        totals = turns(command)
        rates = {kind: images / seconds for kind, (images, seconds, _) in totals.items()}
        for kind, (images, _, used) in totals.items():
            figures = [
                f"{rates[kind]:.2f}",
                f"{rates[kind] / rates[SMALL]:.2f}",
                f"{used / images * 1e3:,.0f}",
            ]
            rows.append([str(arguments.cores), name, TITLES[kind], *figures])
    return rows


def on_cores(cores: int) -> list[list[str]]:
    allowed = os.sched_getaffinity(0)
    if len(allowed) < cores:
        return []
    os.sched_setaffinity(0, sorted(allowed)[:cores])  # The child inherits it.
    try:
        return json.loads(subprocess.check_output([sys.executable, *sys.argv, "--cores", str(cores)]))
    finally:
        os.sched_setaffinity(0, allowed)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("source", type=Path, help="a folder of images, for the mosaics")
    options.add_argument("--model")
    options.add_argument("--backend", default="auto")
    options.add_argument("--images", type=int, default=8, help="in a turn, for each core")
    options.add_argument("--work", type=Path, default="benchmarks/work", help="for the photos and the cache")
    options.add_argument("--cores", type=int, help=argparse.SUPPRESS)
    arguments = options.parse_args()
    photos = arguments.work / "photos"
    os.environ.setdefault("RATTA_CACHE_DIR", str(arguments.work / "own"))
    if arguments.cores:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(arguments, photos, scratch)))
        return
    make_photos(arguments.source, photos, arguments.images * max(CORES))
    for kind, title in TITLES.items():
        print(f"{title}: {np.mean([file.stat().st_size for file in photos.glob(f'*-{kind}')]) / 1e6:.2f} MB")
    header = ["Cores", "Command", "Files", "Images a second", "Of the small files' rate", "Core-ms an image"]
    print_table([header, *(row for cores in CORES for row in on_cores(cores))])


if __name__ == "__main__":
    main()
