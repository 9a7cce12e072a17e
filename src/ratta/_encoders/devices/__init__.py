"""Finding and describing the hardware."""
