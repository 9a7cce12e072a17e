"""The one fitted model over a view of an index, in plain NumPy, and the evidence for its answers."""
