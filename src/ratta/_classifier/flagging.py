"""What a threshold does to a prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ratta._base.prediction import Prediction
from ratta._core.threshold import Threshold, positive_scores
from ratta._model.evidence import SEPARATOR, Posterior


def with_threshold(
    prediction: Prediction, posterior: Posterior, names: Sequence[str], threshold: Threshold, min_score: float
) -> Prediction:
    """Give a flagged image its likeliest positive class, and any other image none of those classes."""
    probabilities = posterior.probabilities
    if posterior.by_person:
        return replace(prediction, flagged=bool(set(posterior.given) & set(threshold.positives)))
    flagged = bool(positive_scores(probabilities, threshold.positives) >= threshold.score)
    allowed = np.isin(np.arange(len(names)), threshold.positives) == flagged
    likeliest = int(np.where(allowed, probabilities, -1).argmax())
    prediction = replace(prediction, flagged=flagged)
    if prediction.labels is not None:
        held = np.isin(names, prediction.labels)
        if flagged:
            held[likeliest] = True
        else:
            held &= allowed
        labels = tuple(names[at] for at in np.flatnonzero(held).tolist())
        score = float(np.where(held, probabilities, 1 - probabilities).prod())
        label = SEPARATOR.join(labels) if labels and (flagged or score >= min_score) else None
        return replace(prediction, label=label, labels=labels, score=score, rejected=not labels)
    if not flagged and (posterior.rejected or not allowed.any()):
        return replace(prediction, label=None, rejected=True)
    score = float(probabilities[likeliest])
    label = names[likeliest] if flagged or score >= min_score else None
    return replace(prediction, label=label, score=score, rejected=False)
