"""What every request that changes a project carries."""

from typing import Annotated

from fastapi import HTTPException
from pydantic import AfterValidator, BaseModel

from ratta._ledger.state import Label, ids_in, label_with
from ratta._workflows.review.session import Review

SentLabel = Annotated[Label, AfterValidator(lambda label: label_with(ids_in(label)))]
"""The id of a class or a group, or a list of ids."""


class ProjectRequest(BaseModel):
    project: str
    """The key of the project that the page shows. Another may have taken the port since."""


def check_project(review: Review, key: str) -> None:
    if key != review.project.key:
        raise HTTPException(503, "this address now serves another project")
