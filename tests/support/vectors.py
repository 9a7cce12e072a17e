"""Tasks made from vectors alone, for testing the methods without a model."""

from types import SimpleNamespace

import torch
from torch.nn.functional import normalize

from ratta import Settings
from ratta._base.samples import Sample
from ratta._index.view import ArrayView
from ratta._inputs.classes.reader import read_classes
from ratta._model.examples import Examples
from ratta._research.task import Task
from ratta._setup.setup import Setup


def unit_vectors(*shape, seed=0):
    return normalize(torch.randn(*shape, generator=torch.Generator().manual_seed(seed)), dim=-1)


def view_of(vectors, captions=None):
    """A row's number is its id."""
    captions = captions or [None] * len(vectors)
    return ArrayView(vectors.numpy(), [Sample(str(row), str(row), text) for row, text in enumerate(captions)])


def examples_of(vectors, labels):
    samples = tuple(Sample(f"example {at}", f"example {at}") for at in range(len(labels)))
    return Examples(samples, labels.numpy(), vectors.numpy())


def task_on(encoder, classes, view, template="{}", examples=None, **settings):
    """`view` is an `IndexView`, or the vectors of one."""
    view = view_of(view) if isinstance(view, torch.Tensor) else view
    setup = Setup().changed(
        classes=read_classes(classes),
        templates=(template,),
        encoder=encoder,
        view=view,
        examples=examples or Examples.none(view.dimension),
    )
    return Task(setup, Settings(**settings))


def task_of(classes, embed, view, scale=100.0, **options):
    """`embed` turns one text into its vector."""

    def embed_texts(texts, keep):
        return normalize(torch.stack([embed(text) for text in texts]).float(), dim=-1).numpy(), 0

    encoder = SimpleNamespace(
        logit_scale=scale, logit_bias=None, can_pool=False, device="cpu", embed_texts=embed_texts
    )
    return task_on(encoder, classes, view, **options)


def model_of(task, method="ratta-plus"):
    return task.setup.model(method, task.texts)
