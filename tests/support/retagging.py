"""What tagging tools do to files, and an index as format 1 stored it."""

import json
import shutil
import struct
import zlib

import lancedb
import pyarrow as pa
from PIL import Image

from ratta._inputs.images.identities import sample_checksum


def exif(orientation=1, taken=None):
    tags = Image.Exif()
    tags[0x0112] = orientation
    if taken:
        tags.get_ifd(0x8769)[0x9003] = taken
    return tags.tobytes()


def retag(path, note="a keyword", orientation=None, taken=None):
    """Put a note, or EXIF data, at the start of a JPEG or PNG, and leave the rest as it is."""
    content = path.read_bytes()
    block = exif(orientation or 1, taken) if orientation or taken else None
    if content.startswith(b"\xff\xd8"):
        if content[2:4] == b"\xff\xe1":
            content = content[:2] + content[4 + int.from_bytes(content[4:6]) :]
        block = block or b"http://ns.adobe.com/xap/1.0/\0" + note.encode()
        path.write_bytes(content[:2] + b"\xff\xe1" + struct.pack(">H", len(block) + 2) + block + content[2:])
    else:
        chunk = b"eXIf" + block[6:] if block else b"tEXtComment\0" + note.encode()
        chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        path.write_bytes(content[:33] + chunk + content[33:])


def to_format_1(folder, earlier=None):
    """Rewrite an index whose files are as they were added. `earlier` are rows that this gave before."""
    rows = lancedb.connect(folder).open_table("images").to_arrow()
    rows = rows.select(["id", "vector", "source", "caption", "thumbnail"])
    ids = [sample_checksum(source.decode()) for source in rows["source"].to_pylist()]
    rows = rows.set_column(0, "id", pa.array(ids))
    if earlier:
        is_new = [each not in earlier["id"].to_pylist() for each in ids]
        rows = pa.concat_tables([earlier, rows.filter(pa.array(is_new))])
    for table in folder.glob("*.lance"):
        shutil.rmtree(table)
    lancedb.connect(folder).create_table("images", rows)
    model = json.loads((folder / "ratta-index.json").read_text())["model"]
    (folder / "ratta-index.json").write_text(json.dumps({"format_version": 1, "model": model}))
    return rows
