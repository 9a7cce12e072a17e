"""This has moved, and goes once its callers have."""


def names_of(texts):
    return texts.names()
