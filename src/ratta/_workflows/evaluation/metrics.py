"""This has moved, and goes once its callers have."""

from ratta._research.bench.metrics import *  # noqa: F403
