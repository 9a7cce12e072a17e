"""A ledger and a list of images, with no model: all that an import needs."""

import csv
import hashlib
from types import SimpleNamespace

import numpy as np
from ledger.test_ledger import new_ledger

from ratta._base.samples import Sample
from ratta._index.view import ArrayView
from ratta._inputs.images.pictures import sample_checksum
from ratta._project.imports.plan import ImportOptions, plan_import


def files_in(folder, names):
    samples = []
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(name.encode())
        samples.append(Sample(hashlib.sha256(name.encode()).hexdigest(), str(path)))
    return samples


def read_rows(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


class BareProject:
    def __init__(self, folder, classes, images, several=False):
        self.ledger = new_ledger(folder / "bare.ratta", classes, several)
        self.images = images

    def plan(self, source, **options):
        view = ArrayView(np.ones((len(self.images), 2)), self.images)
        index = SimpleNamespace(identify=self._identify, resolve=lambda ids: {}, copies=dict)
        return plan_import(self.ledger, index, view, source, ImportOptions(**options))

    def stored(self, source, **options):
        """Import, and return the label of each image in turn."""
        self.plan(source, **options).store()
        state = self.ledger.state()
        labels = (state.label_of(image.id) for image in self.images)
        return [None if label is None else state.name_of(label) for label in labels]

    def _identify(self, name):
        return next((image.id for image in self.images if image.id == sample_checksum(name)), None)
