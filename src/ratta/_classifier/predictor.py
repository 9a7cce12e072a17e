"""This has moved, and goes once its callers have."""

from ratta._classifier.classifier import Classifier


def Predictor(setup, method, choices):
    return Classifier(setup, method=method, **vars(choices))
