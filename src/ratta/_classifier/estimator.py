"""The public `RattaClassifier`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ratta._core.arrays import UNLABELLED, Array, unit
from ratta._core.learning.survey import TextWeights
from ratta._index.view import ArrayView
from ratta._model.examples import Examples
from ratta._model.features import ArchiveFeatures
from ratta._model.fitting import Fit
from ratta._model.model import Model
from ratta._model.prior import Prior


class RattaClassifier(ClassifierMixin, BaseEstimator):
    """Learns classes from embeddings of which few or none are labelled. An unlabelled row has the label -1.

    `class_vectors` [classes, dim] are embeddings of the classes' texts, from the same model as the rows,
    and `logit_scale` is that model's. `classes` gives their labels, which are otherwise 0, 1, 2 and so on.
    After `fit`, `transduction_` has a label for each row: its own, if it had one.
    """

    def __init__(
        self,
        class_vectors: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
        logit_scale: float = 100.0,
    ) -> None:
        self.class_vectors = class_vectors
        self.classes = classes
        self.logit_scale = logit_scale

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        labelled = _is_labelled(labels)
        check_classification_targets(labels[labelled])
        self.classes_, weights = self._classes_and_weights(labels[labelled])
        if unknown := set(labels[labelled].tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"y has labels that are not among the classes: {sorted(unknown)}")
        given = np.searchsorted(self.classes_, labels[labelled])
        view = ArrayView(rows)
        features = ArchiveFeatures(view, Prior.fit(view, TextWeights(weights, anything=weights[:0])))
        taught = np.flatnonzero(labelled)
        examples = Examples(tuple(view.samples(taught)), given, view.embeddings(taught))
        fit = Fit(features, examples, features.at(taught))
        # It gives no evidence, so it keeps none of the rows.
        nothing = ArrayView(rows[:0], columns={})
        prior = replace(features.prior, members=nothing)
        self._model = Model(
            nothing, prior, Examples.none(view.dimension), fit.taught if len(taught) else None
        )
        answers = fit.guesses.outputs.clip(max=len(self.classes_) - 1)  # A lone class has no rival.
        answers[labelled] = given
        self.transduction_ = self.classes_[answers]
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """[rows, classes], in the order of `classes_`."""
        check_is_fitted(self)
        embeddings = unit(validate_data(self, X, dtype=np.float64, reset=False))
        if len(self.classes_) == 1:
            return np.ones((len(embeddings), 1))
        return self._model.probabilities(embeddings)

    def predict(self, X: ArrayLike) -> Array:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(1)]

    def _classes_and_weights(self, labels: Array) -> tuple[Array, Array]:
        """Return them sorted, as scikit-learn's scorers expect."""
        if self.class_vectors is None:
            if not len(labels):
                raise ValueError("with no class_vectors, at least one row needs a label")
            classes = np.unique(labels if self.classes is None else self.classes)
            return classes, np.zeros((len(classes), self.n_features_in_), np.float32)
        vectors = check_array(self.class_vectors, dtype=np.float32)
        if vectors.shape[1] != self.n_features_in_:
            raise ValueError(
                f"class_vectors have {vectors.shape[1]} features, and X has {self.n_features_in_}"
            )
        named: Any = np.arange(len(vectors)) if self.classes is None else self.classes
        classes, order = np.unique(named, return_index=True)
        if not len(named) == len(classes) == len(vectors):
            raise ValueError("classes must hold one distinct label for each row of class_vectors")
        return classes, np.float32(self.logit_scale) * unit(vectors[order])


def _is_labelled(labels: Array) -> Array:
    # In a list beside texts, NumPy turns -1 into a text too.
    return labels != (str(UNLABELLED) if labels.dtype.kind == "U" else UNLABELLED)
