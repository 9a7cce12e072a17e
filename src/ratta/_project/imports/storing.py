"""Kept until its callers use `plan_import`."""

from typing import Any

from ratta._inputs.files.folders import PathInput
from ratta._ledger.changes import Change
from ratta._project.imports.plan import plan_import


def label_from(project: Any, source: PathInput, who: str | None = None) -> Change | None:
    return plan_import(project.ledger, project.index, project.images(), source).store(None, who)
