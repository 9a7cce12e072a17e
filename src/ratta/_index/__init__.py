"""The index of unlabelled images: its store, its writers and its search."""
