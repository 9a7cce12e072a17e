"""Finding the files that a user names, and the parts in them."""
