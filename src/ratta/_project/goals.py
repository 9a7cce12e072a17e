"""A goal as a user states it, and the claims that it makes."""

from collections.abc import Mapping

from ratta._base.errors import UsageError
from ratta._core.goal.claims import Accuracy, Claim, Recall, weight_for
from ratta._ledger.rounds import Goal
from ratta._ledger.state import State

PERCENT = 100
USUAL_ACCURACY = 95.0


def read_goal(state: State, accuracy: float | None, recall: Mapping[str, float] | None) -> Goal:
    """With neither figure, the goal is the usual accuracy."""
    if accuracy is None and not recall:
        accuracy = USUAL_ACCURACY
    by_id: dict[int, float] = {}
    for name, figure in (recall or {}).items():
        if state.id_named(name) in by_id:
            raise UsageError(f"the goal names the class {name!r} twice")
        by_id[state.id_named(name)] = _checked(figure, f"the recall of {name!r}")
    return Goal(None if accuracy is None else _checked(accuracy, "the accuracy"), by_id)


def claims_of(goal: Goal | None, state: State) -> tuple[Claim, ...]:
    """A recall follows its class into a merge, and goes with a class that is removed."""
    if goal is None:
        return ()
    shares: dict[int, float] = {}
    for class_id, figure in goal.recall.items():
        if (heir := state.heir(class_id)) is not None:
            output = state.outputs[heir]
            shares[output] = max(shares.get(output, 0), figure / PERCENT)
    recalls = tuple(Recall(share, output, weight_for(share)) for output, share in shares.items())
    return (Accuracy(goal.accuracy / PERCENT), *recalls) if goal.accuracy else recalls


def _checked(figure: float, what: str) -> float:
    if isinstance(figure, bool) or not isinstance(figure, int | float) or not 0 < figure <= PERCENT:
        raise UsageError(f"{what} is in percent, above 0 and at most {PERCENT}, and not {figure!r}")
    if figure < 1:
        raise UsageError(f"{what} is in percent: for {figure:g} of the images, give {PERCENT * figure:g}")
    return float(figure)
