"""This has moved, and goes once its callers have."""

from ratta._setup.setup import Named, NamedSetup, Setup  # noqa: F401
