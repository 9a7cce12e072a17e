"""Towers that are converted once, and then run on a CPU without torch."""
