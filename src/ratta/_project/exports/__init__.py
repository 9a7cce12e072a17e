"""Writing a project's answers in the formats of other tools."""
