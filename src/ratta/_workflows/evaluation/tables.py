"""This has moved, and goes once its callers have."""

from ratta._research.bench.tables import *  # noqa: F403
