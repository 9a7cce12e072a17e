"""Which labels are probably slips, judged by what the other labels say of each image.

The chooser asks about hard images, so many right labels surprise the model. A label is suspect only if the
surprise is great, and if its class does not often surprise the model in the same way.
"""

import numpy as np

from ratta._core.arrays import TINY, Array

_MARGIN_NATS = 3
"""Nats against a label for each unit of score by which another class leads it."""
_DOUBTFUL_NATS = 2
"""Against a label, from which it may be listed."""
_CLEAR_NATS = 3
"""Against a label of a class that the model knows, from which it makes the list longer."""
_USUAL_SHARE = 0.05
"""Of the labels: so many doubtful ones are listed even if none is clear."""
_COMMON_CONFUSION = 1 / 3
"""The share of a class's other labels that are taken for one same class, from which that is no slip."""
_IN_A_SET = 0.03
"""With several classes an image, the probability under which one of them makes a label suspect."""


def among_classes(labels: Array, suggested: Array, scores: Array, probabilities: Array) -> Array:
    """Return the places of the suspects among `labels` [labels], the worst first.

    `suggested` [labels], `scores` and `probabilities` [labels, outputs] were each made without that label.
    """
    places = np.arange(len(labels))
    outputs = scores.shape[1]
    # A slip gives any other output alike, so a label is held against the chance of one such output.
    against = -np.log((probabilities[places, labels] * (outputs - 1)).clip(min=TINY))
    against += _MARGIN_NATS * (scores[places, suggested] - scores[places, labels])
    peers = np.bincount(labels, minlength=outputs)[labels] - 1
    _, pairs, sizes = np.unique(labels * outputs + suggested, return_inverse=True, return_counts=True)
    is_usual = sizes[pairs] - 1 > _COMMON_CONFUSION * peers
    doubtful = np.flatnonzero((suggested != labels) & (against > _DOUBTFUL_NATS) & (peers > 0) & ~is_usual)
    is_known = 2 * np.bincount(labels, suggested == labels, outputs)[labels] > peers
    clear = int(((against > _CLEAR_NATS) & is_known)[doubtful].sum())
    return doubtful[np.argsort(-against[doubtful])][: max(clear, int(_USUAL_SHARE * len(labels)))]


def among_sets(members: Array, probabilities: Array) -> Array:
    """Return the same for sets [labels, classes], from each class's left-out probability."""
    support = np.where(members, probabilities, 1 - probabilities).min(1, initial=1)
    doubtful = np.flatnonzero(support < _IN_A_SET)
    return doubtful[support[doubtful].argsort()]
