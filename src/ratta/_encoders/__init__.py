"""Models that turn images and texts into unit vectors. Importing the package does not load torch."""
