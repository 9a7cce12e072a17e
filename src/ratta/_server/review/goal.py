"""Setting the goal, what it would cost, and how near it is."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from ratta._project.goals import output_of, read_goal
from ratta._project.snapshot import Snapshot
from ratta._project.status import progress_towards
from ratta._server.errors import Json
from ratta._server.review.requests import ProjectRequest, check_project
from ratta._workflows.review.session import Review


class GoalRequest(ProjectRequest):
    accuracy: float | None = None
    recall: Annotated[dict[int, float], Field(default_factory=dict)]
    """By class id. Both figures are in percent."""
    level: int | None = None


def stored_goal(snapshot: Snapshot) -> dict[str, Any] | None:
    """Return the goal in the form of a request, for the classes as they are now."""
    goal = snapshot.audits.goal
    if goal is None or not snapshot.assessment.claims:
        return None
    grading = snapshot.assessment.grading
    rising = sorted(goal.recall.items(), key=lambda each: each[1])
    outputs = ((output_of(class_id, grading), figure) for class_id, figure in rising)
    recall = {grading.ids[output]: figure for output, figure in outputs if output is not None}
    return {"accuracy": goal.accuracy, "recall": recall, "level": grading.level}


def routes(review: Review) -> APIRouter:
    router = APIRouter(prefix="/api/goal")

    def recall_by_name(sent: GoalRequest) -> dict[str, float]:
        state = review.ledger.state()
        return {state.class_with(class_id).name: figure for class_id, figure in sent.recall.items()}

    @router.get("")
    def progress() -> Json:
        version = review.version  # Read first, so that it never claims more than the snapshot knows.
        snapshot = review.latest()
        goal, shown = snapshot.audits.goal, stored_goal(snapshot)
        found = asdict(progress_towards(snapshot, goal)) if goal and shown else None
        return Json({"version": version, "goal": shown, "progress": found})

    @router.post("")
    def set_goal(sent: GoalRequest) -> Json:
        check_project(review, sent.project)
        found = review.project.goal(accuracy=sent.accuracy, recall=recall_by_name(sent), level=sent.level)
        review.settled(afresh=True)
        return Json(asdict(found))

    @router.post("/forecast")
    def forecast(sent: GoalRequest) -> Json:
        check_project(review, sent.project)
        snapshot = review.settled()
        goal = read_goal(snapshot.state, sent.accuracy, recall_by_name(sent), sent.level)
        return Json(asdict(progress_towards(snapshot, goal)))

    return router
