"""The file of a project: its classes, its labels and their history."""
