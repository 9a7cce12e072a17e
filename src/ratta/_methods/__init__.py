"""This has moved, and goes once its callers have."""


def maker(method):
    return method or "ratta-plus"
