"""Where an archive stands: what people have labelled, what is frozen, and what that proves."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.claims import Accuracy, Claim, Recall, is_reached
from ratta._core.goal.proof import Findings, findings_of, most_loss, risk_of
from ratta._core.goal.rounds import GONE, Round


class Attempt(NamedTuple):
    """Rounds that share one risk. The first froze all that was unseen, and each later one what was new."""

    rounds: tuple[Round, ...]
    claims: tuple[Claim, ...]
    """Those that it began with. They share its risk evenly, and their shares may change later."""
    risk: float

    def version_of(self, claim: Claim) -> Claim | None:
        """Return `claim` with the losses that this attempt measures, or None if it measures no such thing."""
        for own in self.claims:
            if isinstance(own, Accuracy) and isinstance(claim, Accuracy):
                return claim
            if isinstance(own, Recall) and isinstance(claim, Recall) and own.output == claim.output:
                return own._replace(share=claim.share)
        return None


@dataclass(frozen=True)
class Standing:
    labels: Array
    """[images]: the output that a person gave on looking at the image, or `UNLABELLED`."""
    bulk: Array
    """[images]: the output that a person gave without looking, or `UNLABELLED`."""
    skipped: Array
    """[images]."""
    attempt: Attempt | None = None
    attempts: int = 0
    """How many were ever begun, with those that no longer stand."""

    @cached_property
    def unseen(self) -> Array:
        return self.labels == UNLABELLED

    @cached_property
    def askable(self) -> Array:
        return self.unseen & ~self.skipped

    @property
    def rounds(self) -> tuple[Round, ...]:
        return self.attempt.rounds if self.attempt else ()

    @cached_property
    def fixed(self) -> Array:
        """[images]: the output to export, or `UNLABELLED` where the model's present answer stands."""
        fixed = np.where(self.unseen, self.bulk, self.labels)
        for answers in reversed(self._frozen):
            np.copyto(fixed, answers, where=fixed == UNLABELLED)
        return fixed

    @cached_property
    def held(self) -> list[Array]:
        """For each round, [images]: the unseen images whose answer to export is the one that it froze."""
        return [self.unseen & (answers != UNLABELLED) & (answers == self.fixed) for answers in self._frozen]

    @cached_property
    def exposure(self) -> Array:
        """[images]: that of each unseen image's answer to export. It is 0 if no round froze that answer."""
        total = np.zeros(len(self.labels))
        for each, held in zip(self.rounds, self.held, strict=True):
            own = held * each.exposures[-1]
            left = each.rows[each.exits[: each.counted]]
            own[left[left != GONE]] = (held[left] * each.exposures[:-1])[left != GONE]
            total += own
        return total

    @cached_property
    def homes(self) -> Array:
        """[images]: the last round whose urn holds the image with the answer to export, or `GONE`."""
        homes = np.full(len(self.labels), GONE, np.int16)
        for number, (each, held) in enumerate(zip(self.rounds, self.held, strict=True)):
            left = each.rows[each.exits[: each.counted]]
            is_in = held.copy()
            is_in[left[left != GONE]] = False
            homes[is_in] = number
        return homes

    @cached_property
    def uncovered(self) -> Array:
        """[images]: those that only a new round could draw."""
        return self.askable & (self.homes == GONE)

    def least_share(self, claim: Claim) -> float:
        """Return the share that is proven. With no audit of the claim, it is the share that is certain."""
        own = self.attempt and self.attempt.version_of(claim)
        if self.attempt is None or own is None:
            return claim.least_share(float(self.unseen.sum()), self.fixed, self.unseen)
        worst = own.worst_losses(self.fixed[self.unseen])
        loss = most_loss(self.findings(own), self.risk(), self.exposure[self.unseen], worst)
        return own.least_share(loss, self.fixed, self.unseen)

    def meets(self, claim: Claim) -> bool:
        return is_reached(claim, self.least_share(claim))

    def can_meet(self, claim: Claim) -> bool:
        """Say whether the skipped images leave room for the claim, if every other image is looked at."""
        stuck = self.unseen & self.skipped
        if isinstance(claim, Recall) and self.askable.any():  # More of the class may yet be found.
            return True
        return self.meets(claim) or is_reached(
            claim, claim.least_share(float(stuck.sum()), self.fixed, stuck)
        )

    def findings(self, claim: Claim) -> Findings:
        return findings_of(claim, self.rounds)

    def risk(self) -> float:
        """Return the risk of each of the attempt's claims."""
        return self.attempt.risk / len(self.attempt.claims) if self.attempt else risk_of(self.attempts)

    @cached_property
    def _frozen(self) -> list[Array]:
        return [each.by_row(len(self.labels)).answers for each in self.rounds]
