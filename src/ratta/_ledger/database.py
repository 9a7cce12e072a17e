"""The former name of `project_file`."""

from ratta._ledger.project_file import ProjectFile as Database
from ratta._ledger.project_file import check_new

__all__ = ["Database", "check_new"]
