"""This has moved, and goes once its callers have."""

from ratta._research.bench.results import Outcome  # noqa: F401
