"""Reading labelled images from folders and files."""
