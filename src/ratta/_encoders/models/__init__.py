"""The model families, in torch."""
