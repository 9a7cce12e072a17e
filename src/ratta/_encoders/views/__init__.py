"""The crops and windows through which an image is shown to a model."""
