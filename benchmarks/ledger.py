"""How long a project's file takes to read and write, in CPU milliseconds, as its labels grow.

python benchmarks/ledger.py
"""

import hashlib
import statistics
import tempfile
import time
from pathlib import Path

from ratta._base.samples import Sample
from ratta._inputs.classes.reader import read_classes
from ratta._ledger import class_edits
from ratta._ledger.ledger import Ledger, store_edit
from ratta._ledger.project_file import ProjectFile
from ratta._ledger.settings import write_settings
from ratta._ledger.state import State

CLASSES = 30
SINGLE_CHANGES = 1000
REPEATS = 5


def sample(number):
    return Sample(hashlib.sha256(f"{number}".encode()).hexdigest(), f"/photos/{number}.jpg")


def milliseconds(work):
    times = []
    for repeat in range(REPEATS):
        start = time.process_time()
        work(repeat)
        times.append(time.process_time() - start)
    return f"{1000 * statistics.median(times):,.0f}"


def filled(path, labels):
    """Most labels come in one change. The others come singly, and every tenth of those is undone."""

    def fill(connection):
        write_settings(connection, salt=0)
        names = [f"class {number}" for number in range(CLASSES)]
        store_edit(connection, State(), class_edits.first(read_classes(names)), None)

    ledger = Ledger(ProjectFile.create(path, fill))
    for number in range(SINGLE_CHANGES):
        ledger.label({sample(number): 1 + number % CLASSES})
        if number % 10 == 9:
            ledger.undo()
    ledger.label({sample(number): 1 + number % CLASSES for number in range(SINGLE_CHANGES, labels)})
    ledger.state()
    return ledger


def row(path, labels):
    ledger = filled(path, labels)
    return [
        f"{labels:,}",
        milliseconds(lambda _: Ledger(ledger.file).state()),
        milliseconds(lambda _: ledger.state()),
        milliseconds(lambda repeat: (ledger.label({sample(-1 - repeat): 1}), ledger.state())),
        milliseconds(lambda _: (ledger.undo(), ledger.state())),
        milliseconds(lambda _: ledger.records()),
    ]


if __name__ == "__main__":
    print("| Labels | First read | Read again | Label and read | Undo and read | Whole history |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for labels in (1_000, 100_000):
            print("|", " | ".join(row(Path(folder, f"{labels}.ratta"), labels)), "|")
