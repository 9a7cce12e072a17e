"""Many classes without descriptions take fewer texts."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from ratta._core.arrays import unit
from ratta._inputs.classes.prompts import BUILT_IN_TEMPLATES
from ratta._inputs.classes.reader import read_classes
from ratta._model import texts
from ratta._model.texts import ClassTexts

NAMES = [f"kind{number}" for number in range(121)]


def embed_texts(some, keep):
    """A text's embedding is the sum of its words', so a template moves every name alike."""

    def word(text):
        return np.random.default_rng(zlib.crc32(text.encode())).normal(size=16)

    return np.array([sum(word(each.strip(".,")) for each in text.split()) for text in some]), 0


def weights(classes):
    """Return the weights, and how many texts they and the evidence took."""
    encoder = SimpleNamespace(logit_scale=1, embed_texts=embed_texts)
    made = ClassTexts(read_classes(classes), ["a photo of {}"], encoder)
    shown = made.shown()
    assert list(map(len, shown.texts)) == list(map(len, shown.embeddings))
    return made.weights(), len(made.known)


def test_a_quarter_of_the_texts_give_the_weights_of_them_all(monkeypatch):
    found, count = weights(NAMES)
    monkeypatch.setattr(texts, "MOST_CLASSES_IN_FULL", len(NAMES))
    expected, whole_count = weights(NAMES)
    assert (count, whole_count) == (393, 1573)
    assert found == pytest.approx(expected, abs=1e-5)


def test_the_order_of_the_classes_changes_no_weight(monkeypatch):
    monkeypatch.setitem(globals(), "embed_texts", lambda *given, add=embed_texts: (unit(add(*given)[0]), 0))
    assert weights(NAMES)[0] == pytest.approx(weights(NAMES[::-1])[0][::-1], abs=1e-6)


def test_a_few_classes_and_given_descriptions_keep_every_text():
    described = {name: [f"{name} is {word}" for word in "abc"] for name in NAMES[24:]}
    _, count = weights({name: [] for name in NAMES[:24]} | described)
    assert count == len(NAMES) + 24 * len(BUILT_IN_TEMPLATES) + 3 * len(described)
