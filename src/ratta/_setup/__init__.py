"""What a classifier is made from: its classes, encoder, index and examples, and the name of its method."""
