"""The images of a parquet file, with their captions. A column of labels is never read."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow.parquet as pq

from ratta._base.errors import ImageError
from ratta._index.rows import Item
from ratta._index.sources import captions
from ratta._inputs.files import image_parquet, urls


def items(name: str) -> Iterator[Item]:
    with urls.opened(name, seekable=True) as content:
        file = pq.ParquetFile(content)
        if not (column := image_parquet.image_column(file.schema_arrow)):
            raise ImageError("it has no column of images; `ratta harvest` downloads a list of URLs")
        others = [each for each in file.schema_arrow.names if each.lower() in (*captions.COLUMNS, "status")]
        for number, row in enumerate(image_parquet.rows(file, [column, *others])):
            if row[column] is None and row.get("status", "success") != "success":
                continue
            image = image_parquet.image_bytes(row[column]) or ImageError("the row holds no image")
            yield Item(f"{urls.shown(name)}#{number}", image, captions.from_record(row))


def is_imageless(name: str) -> bool:
    if name.lower().endswith(".parquet") and not name.lower().startswith(("http:", "https:")):
        with suppress(Exception), urls.opened(name) as content:  # `items` says what is wrong with it.
            return image_parquet.image_column(pq.read_schema(content)) is None
    return False
