"""Finishing an archive to a goal: the audit, its proof, and what to ask next. See docs/goals.md."""
