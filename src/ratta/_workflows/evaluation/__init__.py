"""This has moved, and goes once its callers have."""
