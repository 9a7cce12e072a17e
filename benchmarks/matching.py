"""Caption matching beside a loop over the names. The list is synthetic: real captions, with names put in."""

import json
import random
import re
import tempfile
import time
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import torch
from tasks import TASKS, parser

from ratta._encoders.devices.machine import describe_machine
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._workflows.harvest.choosing import Tally, candidates
from ratta._workflows.harvest.lists import read_list

NAMES = 1000
ROWS_A_GROUP = 250_000
ROWS_A_NAME = 50
"""One row in this many has a name put in."""
MEMORY_READINGS = 5


def class_names(data: Path) -> list[str]:
    """The tasks' own names, and new pairings of their words."""
    real = []
    for task in TASKS:
        real += json.loads((data / task / "descriptions.json").read_text())
    names = dict.fromkeys(name for name in map(str.lower, real) if re.fullmatch("[a-z ]+", name))
    words = sorted({word for name in names for word in name.split()})
    draw = random.Random(0)
    while len(names) < NAMES:
        names[" ".join(draw.sample(words, 2))] = None
    return list(names)


def write_list(path: Path, data: Path, names: list[str], rows: int) -> None:
    real = pyarrow.csv.read_csv(data / "captioned" / "captions.csv")["caption"].to_pylist()
    draw = random.Random(0)

    def caption(row: int) -> str:
        start = draw.choice(real)
        ending = row if row % ROWS_A_NAME else draw.choice(names).title()
        return f"{start} {ending}"

    with pq.ParquetWriter(path, pa.schema({"URL": pa.string(), "TEXT": pa.string()})) as writer:
        for first in range(0, rows, ROWS_A_GROUP):
            group = range(first, min(rows, first + ROWS_A_GROUP))
            urls = [f"http://example.com/{row}" for row in group]
            writer.write(pa.table({"URL": urls, "TEXT": list(map(caption, group))}))


def loop(path: Path, names: list[str]) -> int:
    """The quick way to write it: a plain search for each name, and a check of word ends only on a hit."""
    whole = {name: re.compile(rf"\b{name}\b") for name in names}
    return sum(
        len([name for name in names if name in text and whole[name].search(text)])
        for block in read_list(str(path))
        for text in map(str.lower, block.captions)
    )


def main(path: Path) -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=5_000_000)
    arguments = options.parse_args()
    names = class_names(arguments.data)
    write_list(path, arguments.data, names, arguments.rows)
    tally = Tally()
    memory = {}
    started = time.perf_counter()
    matcher = NameMatcher([[name] for name in names])
    for _ in candidates([str(path)], matcher, tally):
        stage = MEMORY_READINGS * tally.rows // arguments.rows
        if stage not in memory:
            memory[stage] = f"{psutil.Process().memory_info().rss / 1e6:.0f}"
    ours = time.perf_counter() - started

    started = time.perf_counter()
    found = loop(path, names)
    theirs = time.perf_counter() - started

    print(describe_machine(torch.device("cpu")))
    print(f"{tally.rows:,} rows: ratta {ours:.1f} s, the loop {theirs:.0f} s, {theirs / ours:.1f}x.")
    print(f"Matches: {tally.matches.total():,} and {found:,}.")
    print(f"Memory at each fifth, MB: {', '.join(memory.values())}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "list.parquet"))
