"""The bench: labelled data in, figures out. Labels stay here, and never reach a method."""
