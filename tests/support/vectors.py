"""Tasks made from vectors alone, for testing the methods without a model."""

from types import SimpleNamespace

import torch
from torch.nn.functional import normalize

from ratta import Settings
from ratta._base.samples import Sample
from ratta._index.pile import MemoryPile
from ratta._inputs.classes.reader import read_classes
from ratta._methods.examples import Examples
from ratta._methods.native import Materials, NativeTask


def unit_vectors(*shape, seed=0):
    return normalize(torch.randn(*shape, generator=torch.Generator().manual_seed(seed)), dim=-1)


def pile_of(vectors, captions=None):
    """A row's number is its id."""
    captions = captions or [None] * len(vectors)
    return MemoryPile(
        vectors.numpy(), [Sample(str(row), str(row), text) for row, text in enumerate(captions)]
    )


def examples_of(vectors, labels):
    samples = tuple(Sample(f"example {at}", f"example {at}") for at in range(len(labels)))
    return Examples(samples, labels.numpy(), vectors.numpy())


def task_on(encoder, classes, pile, template="{}", examples=None, **settings):
    """`pile` is a `Pile`, or the vectors of one."""
    pile = pile_of(pile) if isinstance(pile, torch.Tensor) else pile
    examples = examples or Examples.none(pile.dimension)
    materials = Materials(read_classes(classes), [template], encoder, pile, examples)
    return NativeTask(materials, Settings(**settings))


def task_of(classes, embed, pile, scale=100.0, **options):
    """`embed` turns one text into its vector."""

    def embed_texts(texts, keep):
        return normalize(torch.stack([embed(text) for text in texts]).float(), dim=-1).numpy(), 0

    encoder = SimpleNamespace(logit_scale=scale, logit_bias=None, can_pool=False, embed_texts=embed_texts)
    return task_on(encoder, classes, pile, **options)
