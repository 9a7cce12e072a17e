"""What small patches of an image show, for `--detail`."""
