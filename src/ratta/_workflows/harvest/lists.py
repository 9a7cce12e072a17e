"""Caption lists, read a block at a time: LAION, Re-LAION, COYO, Conceptual Captions and their like."""

import csv
import gzip
import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow.parquet as pq

from ratta._base.errors import RattaError, UsageError
from ratta._base.work import batched, counted, log
from ratta._inputs.files import urls
from ratta._inputs.files.folders import is_hidden
from ratta._inputs.files.patterns import expanded
from ratta._inputs.tables.csv_files import title
from ratta._workflows.harvest.list_rows import tab_rows

_SUFFIXES = (".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_URL_TITLES = ("url", "image url", "img url", "link")
_CAPTION_TITLES = ("caption", "text", "alt text", "alt", "description")
_FLAG_TITLES = (
    "nsfw",
    "is nsfw",
    "nsfw score",
    "unsafe",
    "punsafe",
    "nsfw score opennsfw2",
    "nsfw score gantman",
)
_UNSAFE_FROM = 0.5
_UNSAFE_WORDS = ("nsfw", "unsure", "true", "yes")
_SAFE_WORDS = ("unlikely", "safe", "sfw", "false", "no", "none", "null", "nan", "")
_SHARE = re.compile(r"0?[.,][0-9]+|0|1([.,]0+)?|[0-9](\.[0-9]+)?e-[0-9]+")
_BLOCK_ROWS = 16_384
_BUFFER_BYTES = 2**20
_HEAD_LINES = 12
_SEPARATORS = "\t;,|"


class CaptionBlock(NamedTuple):
    captions: list[str | None]
    columns: list[Any]
    """The URLs, then each column of flags. Few rows match, so their cells are fetched one by one."""

    def cells(self, row: int) -> tuple[str, bool]:
        """Return the URL, and whether the list calls it unsafe."""
        url, *flags = (each[row] if isinstance(each, list) else each[row].as_py() for each in self.columns)
        return str(url or "").strip(), any(map(_is_unsafe, flags))


class _Layout(NamedTuple):
    separator: str
    places: list[int]
    """The columns of the caption, the URL and the flags."""
    width: int
    first_line: int


def find_lists(sources: Iterable[str]) -> list[str]:
    found = []
    for source in sources:
        if urls.is_url(source):
            names = urls.expand(source)
        else:
            names = [name for path in expanded([source]) for name in _files_under(path)]
        if len(names) != 1:
            names = [name for name in names if urls.shown(name).lower().endswith(_SUFFIXES)]
        if not names:
            raise UsageError(f"{urls.shown(source)} holds no parquet, CSV or TSV file")
        found += names
    return found


def _files_under(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [str(file) for file in sorted(Path(path).rglob("*")) if not is_hidden(file.name)]


def read_list(name: str) -> Iterator[CaptionBlock]:
    shown = urls.shown(name)
    is_parquet = shown.lower().endswith(".parquet")
    try:
        with urls.opened(name, seekable=is_parquet) as file:
            if is_parquet:
                yield from _parquet(file, shown)
            else:
                content: Any = gzip.open(file) if shown.lower().endswith(".gz") else file  # noqa: SIM115
                yield from _text(io.TextIOWrapper(content, "utf-8-sig", newline=""), shown)
    except RattaError:
        raise
    except UnicodeDecodeError:
        raise UsageError(
            f'{shown} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")'
        ) from None
    except Exception as error:  # Each file system and each format has errors of its own.
        raise UsageError(f"{shown} cannot be read ({urls.cause(error, name)})") from None


def _parquet(content: IO[bytes], name: str) -> Iterator[CaptionBlock]:
    file = pq.ParquetFile(content, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    if not (places := _titled(file.schema_arrow.names)):
        raise _no_columns(name)
    wanted = [file.schema_arrow.names[place] for place in places]
    for block in file.iter_batches(_BLOCK_ROWS, columns=wanted):
        captions = block[wanted[0]].cast("string").to_numpy(zero_copy_only=False).tolist()
        yield CaptionBlock(captions, [block[column] for column in wanted[1:]])


def _text(lines: Iterable[str], name: str) -> Iterator[CaptionBlock]:
    head = list(islice(lines, _HEAD_LINES))
    if "\0" in "".join(head):
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "a null")
    layout = _layout(head, name)
    body = chain(head[layout.first_line :], lines)
    rows: Iterable[list[str]]
    if layout.separator == "\t":
        rows = tab_rows(body, layout.width)
    else:
        rows = csv.reader(body, delimiter=layout.separator, skipinitialspace=True)
    places = layout.places
    for block in batched(_fitted(filter(any, rows), layout, name), _BLOCK_ROWS):
        captions, *others = ([row[at] if at < len(row) else None for row in block] for at in places)
        if any("\n" in caption and "://" in caption for caption in filter(None, captions)):
            log.warning("%s has a caption that holds other rows; is a quotation mark left open?", name)
        yield CaptionBlock(captions, others)


def _fitted(rows: Iterable[list[str]], layout: _Layout, name: str) -> Iterator[list[str]]:
    unclear = 0
    for row in rows:
        if len(row) <= layout.width:
            yield row
        elif mended := _narrowed(row, layout):
            yield mended
        else:
            unclear += 1
    if unclear:
        log.warning(
            "Passed over %s of %s wider than the header; put quotes around a cell that holds %r.",
            *(counted(unclear, "row"), name, layout.separator),
        )


def _narrowed(row: list[str], layout: _Layout) -> list[str] | None:
    """Mend a row whose caption holds the separator. Return None if a flag could be either of two cells."""
    caption, link, *flags = layout.places
    end = caption + 1 + len(row) - layout.width
    joined = [*row[:caption], f"{layout.separator} ".join(row[caption:end]), *row[end:]]
    cut = row[: layout.width]

    def fits(cells: list[str]) -> bool:
        return urls.is_url(cells[link].strip()) and all(_is_flag(cells[at]) for at in flags)

    if fits(cut) and not any(row[layout.width :]):
        return cut
    is_unclear = fits(cut) and any(cut[at] != joined[at] for at in flags)
    return joined if fits(joined) and not is_unclear else None


def _layout(head: list[str], name: str) -> _Layout:
    readings = [
        (separator, number, [cell.strip() for cell in cells])
        for separator in _SEPARATORS
        for number, line in enumerate(head)
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    for separator, number, cells in readings:
        if places := _titled(cells):
            return _Layout(separator, places, len(cells), number + 1)
    for separator, _, cells in readings:
        links = [at for at, cell in enumerate(cells) if urls.is_url(cell) and " " not in cell]
        if len(cells) >= 2 and not any(cells[2:]) and len(links) == 1:
            return _Layout(separator, [1 - links[0], links[0]], 2, 0)
    raise _no_columns(name)


def _titled(header: list[str]) -> list[int] | None:
    titles = list(map(title, header))

    def places(wanted: tuple[str, ...]) -> list[int]:
        return [titles.index(each) for each in wanted if each in titles]

    captions = places(_CAPTION_TITLES)
    links = places(_URL_TITLES)
    return [captions[0], links[0], *places(_FLAG_TITLES)] if captions and links else None


def _is_unsafe(flag: object) -> bool:
    """Return whether a flag fails to say that its row is safe. An empty one says nothing either way."""
    text = (flag.decode(errors="replace") if isinstance(flag, bytes) else str(flag)).strip().lower()
    try:
        return text not in _SAFE_WORDS and not 0 <= float(text.replace(",", ".")) < _UNSAFE_FROM
    except ValueError:
        return True


def _is_flag(cell: str) -> bool:
    text = cell.strip().lower()
    return text in (*_UNSAFE_WORDS, *_SAFE_WORDS) or _SHARE.fullmatch(text) is not None


def _no_columns(name: str) -> UsageError:
    return UsageError(f'{name} needs a column "url" and a column "caption" or "text"')
