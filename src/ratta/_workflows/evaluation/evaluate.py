"""This has moved, and goes once its callers have."""

from ratta._research.bench.evaluate import Trial, evaluate  # noqa: F401
