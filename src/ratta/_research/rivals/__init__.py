"""The published methods that ratta is measured against."""
