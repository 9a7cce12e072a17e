"""The errors that ratta raises on purpose. Each message is one line that names the cause."""

from ratta._base.errors import ImageError, RattaError, UsageError

__all__ = ["ImageError", "RattaError", "UsageError"]
