"""Which method leads a comparison, and how sure that is."""

from collections.abc import Mapping
from dataclasses import dataclass

from ratta._base.work import counted
from ratta._research.bench import metrics
from ratta._research.bench.results import Outcome


@dataclass(frozen=True)
class Placing:
    name: str
    top1: float
    interval: metrics.Interval
    gap: float
    """Its top-1 less the leader's."""
    gap_interval: metrics.Interval
    wins: int
    """Images that it got right and the leader did not."""
    losses: int

    @property
    def is_behind(self) -> bool:
        return self.gap_interval[1] < 0


class Ranking:
    def __init__(self, outcomes: Mapping[str, Outcome]) -> None:
        names = sorted(outcomes, key=lambda name: -outcomes[name].hits.sum())
        self.leader = names[0]
        self.standings = [_standing(name, outcomes[name], outcomes[self.leader]) for name in names]
        self._images = counted(len(outcomes[self.leader].labels), "image")

    @property
    def headline(self) -> str:
        first, *others = self.standings
        level = [each.name for each in self.standings if each.gap == 0]
        if len(level) > 1:
            return f"{_listed(level)} tie, with {first.top1:.1f}% right"
        if not others:
            return f"“{first.name}” gets {first.top1:.1f}% right"
        verb = "wins" if all(each.is_behind for each in others) else "leads"
        return f"“{first.name}” {verb}, with {first.top1:.1f}% right"

    @property
    def certainty(self) -> str:
        others = self.standings[1:]
        if not others:
            return "No other method was run to compare it with."
        close = [each.name for each in others if not each.is_behind]
        behind = [each.name for each in others if each.is_behind]
        sentences = []
        if behind:
            sentences.append(f"“{self.leader}” is ahead of {_listed(behind)} by more than chance explains.")
        if close:
            sentences.append(f"On {self._images}, “{self.leader}” cannot be told from {_listed(close)}.")
        return " ".join(sentences)


def _standing(name: str, outcome: Outcome, leader: Outcome) -> Placing:
    gains = outcome.hits.astype(int) - leader.hits
    return Placing(
        name,
        top1=metrics.percent(outcome.hits),
        interval=metrics.wilson(outcome.hits),
        gap=metrics.percent(gains),
        gap_interval=metrics.paired_interval(gains),
        wins=int((gains > 0).sum()),
        losses=int((gains < 0).sum()),
    )


def _listed(names: list[str]) -> str:
    *most, last = (f"“{name}”" for name in names)
    return f"{', '.join(most)} and {last}" if most else last
