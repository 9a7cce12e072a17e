"""A goal as a user states it, and the claims that it makes."""

from collections.abc import Mapping

from ratta._base.errors import UsageError
from ratta._core.goal.claims import Accuracy, Claim, Recall, weight_for
from ratta._ledger.rounds import Goal
from ratta._ledger.state import State
from ratta._project.grading import Grading, checked_level

PERCENT = 100
USUAL_ACCURACY = 95.0


def read_goal(
    state: State, accuracy: float | None, recall: Mapping[str, float] | None, level: int | None = None
) -> Goal:
    """With neither figure, the goal is the usual accuracy."""
    if accuracy is None and not recall:
        accuracy = USUAL_ACCURACY
    grading = Grading(state, checked_level(state, level))
    by_id: dict[int, float] = {}
    for name, figure in (recall or {}).items():
        if (class_id := state.id_named(name)) in by_id:
            raise UsageError(f"the goal names the class {name!r} twice")
        if class_id not in grading.ids:
            raise UsageError(f"{name!r} is not at the level of the tree that the goal is for; give its level")
        by_id[class_id] = checked_percent(figure, f"the recall of {name!r}")
    return Goal(None if accuracy is None else checked_percent(accuracy, "the accuracy"), by_id, grading.level)


def claims_of(goal: Goal | None, grading: Grading) -> tuple[Claim, ...]:
    """A recall follows its class into a merge, and goes with a class that leaves the goal's level."""
    if goal is None or Grading(grading.state, goal.level).level != grading.level:
        return ()
    shares: dict[int, float] = {}
    for class_id, figure in goal.recall.items():
        if (output := output_of(class_id, grading)) is not None:
            shares[output] = max(shares.get(output, 0), figure / PERCENT)
    recalls = tuple(Recall(share, at, weight_for(share), grading.book) for at, share in shares.items())
    return (Accuracy(goal.accuracy / PERCENT), *recalls) if goal.accuracy else recalls


def output_of(class_id: int, grading: Grading) -> int | None:
    heir = grading.state.heir(class_id)
    # Where an image may have several classes, a class that is removed leaves the empty set.
    return grading.ids.index(heir) if heir in grading.ids and bool(heir) == bool(class_id) else None


def checked_percent(figure: float, what: str) -> float:
    if isinstance(figure, bool) or not isinstance(figure, int | float) or not 0 < figure <= PERCENT:
        raise UsageError(f"{what} is in percent, above 0 and at most {PERCENT}, and not {figure!r}")
    if figure < 1:
        raise UsageError(f"{what} is in percent: for {figure:g} of the images, give {PERCENT * figure:g}")
    return float(figure)
