"""The texts of a class list, their embeddings, and what the user is told along the way."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ratta._base.work import counted
from ratta._core.arrays import Array, best, unit
from ratta._core.learning.survey import TextWeights
from ratta._encoders.encoder import Encoder
from ratta._inputs.classes.prompts import BUILT_IN_TEMPLATES, fill
from ratta._inputs.classes.reader import Classes

# They fit any image about equally, and so show what a class's logit has to beat.
ANYTHING = (
    "a photo.",
    "a photo of something.",
    "an image.",
    "a picture of an object.",
    "a photo of a scene.",
)
_DESCRIPTIONS_SHOWN = 3
# Each built-in template moves every name's embedding in much the same way. So of many classes without
# descriptions, a few get all the templates, and show how far the others' short list is from the whole.
MOST_CLASSES_IN_FULL = 24
_SHORT_LIST = (2, 6)
_CLASSES_KEPT_IN_FULL = 3


class Notes:
    """Fall-backs and substitutes, each said once."""

    def __init__(self) -> None:
        self._by_topic: dict[str, str] = {}

    def add(self, text: str, topic: str | None = None) -> None:
        """A note replaces an earlier one on its `topic`."""
        self._by_topic[topic or text] = text

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_topic.values())


class Descriptions(NamedTuple):
    """Each class's descriptions, to be shown as evidence."""

    texts: Sequence[Sequence[str]]
    embeddings: Sequence[Array] | None = None
    """[texts, dim] for each class. A project, which loads no text tower, has none."""

    def best(self, label: int, embedding: Array) -> tuple[str, ...]:
        """Return those of a class that fit an image best, or else the first."""
        texts = self.texts[label]
        if self.embeddings is not None:
            texts = [texts[at] for at in best(self.embeddings[label] @ embedding, len(texts))]
        return tuple(dict.fromkeys(texts))[:_DESCRIPTIONS_SHOWN]


class ClassTexts:
    def __init__(
        self,
        classes: Classes,
        templates: Sequence[str],
        encoder: Encoder,
        known: dict[str, Array] | None = None,
        keep: bool = True,
    ) -> None:
        """`known` is looked in first, and takes every new embedding. With `keep`, the cache does too."""
        self.classes = classes
        self.templates = tuple(templates)
        self.encoder = encoder
        self.known = {} if known is None else known
        self.notes = Notes()
        self._keep = keep
        self._cut = 0

    @cached_property
    def descriptions(self) -> tuple[tuple[str, ...], ...]:
        """Each class's descriptions. Built-in templates stand in for a class that has none."""
        given = self.classes.descriptions
        if bare := sum(not texts for texts in given):
            whose = "" if bare == len(given) else f" for {counted(bare, 'class', 'classes')}"
            self.notes.add(f"No descriptions were given{whose}, so built-in templates stand in for them.")
        stand_ins = self.prompts(BUILT_IN_TEMPLATES)
        return tuple(texts or tuple(filled) for texts, filled in zip(given, stand_ins, strict=True))

    def prompts(self, templates: Sequence[str]) -> list[list[str]]:
        """Return `templates` filled with each class's name."""
        return [[fill(template, name) for template in templates] for name in self.classes.spoken]

    def embed(self, texts: Sequence[Sequence[str]]) -> list[Array]:
        """Turn a list of texts for each class into unit vectors [texts, dim] for each class."""
        every = list(chain.from_iterable(texts))
        if missing := [text for text in every if text not in self.known]:
            embeddings, cut = self.encoder.embed_texts(missing, self._keep)
            self.known |= zip(missing, embeddings, strict=True)
            # A method may embed a description both bare and after the template, and it counts once.
            if cut > self._cut:
                self._cut = cut
                self.notes.add(f"Cut {counted(cut, 'text')} to the length that the model can read.", "cut")
        ends = np.cumsum([len(some) for some in texts])
        return np.split(np.stack([self.known[text] for text in every]), ends[:-1])

    def means(self, texts: Sequence[Sequence[str]]) -> Array:
        """Turn a list of texts for each class into unit vectors [classes, dim]."""
        return unit(np.stack([embeddings.mean(0) for embeddings in self.embed(texts)]))

    def template_weights(self) -> Array:
        """Return the weights [classes, dim] of `zero-shot`, from the filled templates alone."""
        return self.encoder.logit_scale * self.means(self.prompts(self.templates))

    def weights(self) -> Array:
        """Return the weights [classes, dim] of `text`, in which descriptions and templates have half each."""
        halves = self._description_means() + self.means(self.prompts(self.templates))
        return self.encoder.logit_scale * unit(halves)

    def names(self) -> TextWeights:
        return TextWeights(self.weights(), self.encoder.logit_scale * self.embed([ANYTHING])[0])

    def shown(self) -> Descriptions:
        return Descriptions(self._descriptions_embedded, self.embed(self._descriptions_embedded))

    def _description_means(self) -> Array:
        """Return unit vectors [classes, dim]. For a shortened class, that estimates the mean of all texts."""
        embedded = self.embed(self._descriptions_embedded)
        means = np.stack([embeddings.mean(0) for embeddings in embedded])
        in_full, shortened = self._shortening
        if shortened:
            gaps = [means[at] - embedded[at][list(_SHORT_LIST)].mean(0) for at in in_full]
            means[shortened] += np.mean(gaps, 0)
        return unit(means)

    @cached_property
    def _descriptions_embedded(self) -> list[tuple[str, ...]]:
        texts = list(self.descriptions)
        for at in self._shortening[1]:
            texts[at] = tuple(texts[at][template] for template in _SHORT_LIST)
        return texts

    @cached_property
    def _shortening(self) -> tuple[list[int], list[int]]:
        """The classes without descriptions: those that get every built-in template, and those that do not."""
        bare = [at for at, given in enumerate(self.classes.descriptions) if not given]
        if len(bare) <= MOST_CLASSES_IN_FULL:
            return bare, []
        # By a hash, the choice depends on no order, and seldom changes when a class is added.
        bare.sort(key=lambda at: zlib.crc32(self.classes.spoken[at].encode(errors="replace")))
        return bare[:_CLASSES_KEPT_IN_FULL], bare[_CLASSES_KEPT_IN_FULL:]
