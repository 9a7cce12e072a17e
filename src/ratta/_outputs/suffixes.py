"""A file's suffix promises a format, and nothing else is written under it."""

from collections.abc import Sequence
from pathlib import Path

from ratta._base.errors import UsageError

WORKBOOK = ".xlsx"
PAGES = (".html", ".htm")
TEXTS = (".csv", ".jsonl", ".json", ".ndjson")
_SHEETS = ".xls .xlsm .xlsb .ods .numbers .tsv"
_DATA = ".parquet .feather .arrow .avro .orc .sqlite .sqlite3 .db .h5 .hdf5 .npy .npz .pkl .pickle .mat .rds"
_DOCUMENTS = ".pdf .doc .docx .odt .rtf .pptx .xml .yaml .yml .toml .geojson"
_ARCHIVES = ".zip .tar .gz .tgz .bz2 .xz .zst .7z"
_PICTURES = ".png .jpg .jpeg .gif .webp .tif .tiff .svg"
_MODELS = ".onnx .pt .pth .tflite .mlmodel"
_PROMISES = frozenset(
    [WORKBOOK, *PAGES, *f"{_SHEETS} {_DATA} {_DOCUMENTS} {_ARCHIVES} {_PICTURES} {_MODELS}".split()]
)
"""Not those of `TEXTS`, between which --format has the last word."""


def check_suffix(path: Path | None, written: Sequence[str]) -> None:
    """`written` has the suffixes of what the command can write there. A suffix of no known format passes."""
    if path is None or (suffix := path.suffix.lower()) not in _PROMISES or suffix in written:
        return
    refusal = f"{path} will not be overwritten" if path.is_file() else f"cannot write {path}"
    raise UsageError(f"{refusal}: the output is no {suffix} file; end its name in {' or '.join(written)}")


def check_named_for(path: Path, kind: str, suffix: str) -> None:
    """For a format that was asked for by name, and whose own suffix is `suffix`."""
    found = path.suffix.lower()
    promises = _PROMISES if suffix in (*TEXTS, ".txt") else {*_PROMISES, *TEXTS}
    if found != suffix and found in promises:
        raise UsageError(
            f"cannot write {path}: --format {kind} gives no {found} file; end its name in {suffix}"
        )


def check_folder_name(path: Path, kind: str) -> None:
    if path.suffix.lower() in _PROMISES:
        raise UsageError(f"cannot write {path}: --format {kind} gives a folder, not a {path.suffix} file")
