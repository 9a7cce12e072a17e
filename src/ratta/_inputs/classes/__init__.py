"""Reading class lists and templates."""
