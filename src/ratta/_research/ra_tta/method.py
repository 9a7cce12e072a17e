"""`ratta`: RA-TTA as published."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ratta._base.array_files import Arrays
from ratta._base.work import counted
from ratta._encoders.views.kinds import Views
from ratta._model.prior import cached_for
from ratta._research.database import search_depths
from ratta._research.interface import Answer, Query, Support
from ratta._research.linear import LinearMethod, pooled_vectors
from ratta._research.ra_tta import candidates, steps
from ratta._research.search import Neighbours
from ratta._research.task import Task
from ratta._research.tensors import best, unit

_PAPER_CROPS = 100
_POOLED_VIEWS = 24
_FAST_CROPS = 4
_NO_GROUP = "No class had enough of the best descriptions, so the first answer stands."
UNPROVED = "Without the index, the retrieved images could not be proved the nearest."


class Transport(NamedTuple):
    costs: Tensor
    """[views, neighbours]."""
    sources: Tensor
    targets: Tensor


@dataclass(frozen=True)
class Bank:
    """Every description that can be chosen."""

    vectors: Tensor
    """[descriptions, dim]."""
    labels: Tensor
    """[descriptions]."""
    texts: tuple[str, ...]
    """As written, without the template in front."""


def description_bank(task: Task) -> Bank:
    """Embed each description behind its class's first template, and that template alone."""
    pairs = list(zip(chain(*task.prompts(task.templates[:1])), task.descriptions, strict=True))
    vectors = task.embed([[*(f"{prefix} {text}" for text in texts), prefix] for prefix, texts in pairs])
    labels = torch.repeat_interleave(torch.tensor([len(some) for some in vectors]))
    return Bank(torch.cat(vectors), labels, tuple(chain(*((*texts, prefix) for prefix, texts in pairs))))


class RaTta(LinearMethod):
    def __init__(self, task: Task) -> None:
        super().__init__(task, pooled_vectors(task))
        self.settings = task.settings
        self.database = task.database
        self.bank = description_bank(task)
        sizes = self.bank.labels.bincount()
        self._on_device = self.bank.vectors.to(self.database.device)
        self._starts = sizes.cumsum(0) - sizes
        self.can_search = not task.setup.is_compiled
        self.gathered = _gathered(task, self.bank, sizes)
        self.database.hold(torch.from_numpy(self.gathered.rows), torch.from_numpy(self.gathered.shown))
        self.candidates = self.gathered.by_class(sizes.tolist())
        # Without the cap, a user with few descriptions would never get an adaptation.
        self.needed = sizes.clamp(max=min(self.settings.min_group, self.settings.top_descriptions))
        if few := int((sizes < self.settings.min_group).sum()):
            task.note(
                f"With fewer than {self.settings.min_group} texts, the template included, "
                f"{counted(few, 'class needs', 'classes need')} all of them chosen to be retrieved for."
            )
        if not len(self.database):
            task.note("There are no indexed images to retrieve, so the answers come from the texts alone.")
        elif len(self.database) < self.settings.neighbours:
            task.note(
                f"The index has only {counted(len(self.database), 'image')}, so every class retrieves "
                f"all of it, in place of {self.settings.neighbours}."
            )
        self.views = _views(task) if len(self.database) else Views()

    def answer(self, query: Query) -> Answer:
        initial = self.logits(query.views[0]).softmax(-1)  # Eq. 1
        chosen = self.choose(query)
        groups = steps.surviving_groups(chosen, self.bank.labels, self.needed)
        found, proved = self.retrieve(query, groups)
        if not found:
            label = int(initial.argmax())
            support = Support(label, self._texts(chosen[self.bank.labels[chosen] == label]))
            return Answer(initial, initial, (support,), () if groups else (_NO_GROUP,))
        problems = [self.transport(query, groups, label, near) for label, near in found.items()]
        distances = dict(zip(found, self._solve(problems), strict=True))
        fused = steps.fuse(initial, steps.retrieval_prediction(distances, len(initial), self.scale))
        evidence = (
            Support(label, self._texts(groups.get(label)), tuple(rows.tolist()), tuple(scores.tolist()))
            for label, (scores, rows) in found.items()
        )
        return Answer(fused, initial, tuple(evidence), () if proved else (UNPROVED,))

    def choose(self, query: Query) -> Tensor:
        """Eq. 4. The descriptions that fit the image best."""
        views = query.views.to(self._on_device.device)
        scores = steps.description_scores(views, self._on_device, self.settings.percentile)
        return best(scores, self.settings.top_descriptions).cpu()

    def retrieve(self, query: Query, groups: dict[int, Tensor]) -> tuple[dict[int, Neighbours], bool]:
        """Eq. 5. The images nearest to each group's prototype, and whether they surely are."""
        are_others = partial(self.database.others, query=query)
        found = {}
        all_proved = True
        for label, group in groups.items():
            mean = self.bank.vectors[group].mean(0)
            within_class = group - self._starts[label]
            near, proved = self.candidates[label].search(within_class, self.settings.neighbours, are_others)
            if proved or not self.can_search:
                found[label] = Neighbours(near.scores / mean.norm(), near.rows)
                all_proved &= proved
            else:
                found[label] = self.nearest_others(query, unit(mean))
        return {label: near for label, near in found.items() if len(near.rows)}, all_proved

    def transport(self, query: Query, groups: dict[int, Tensor], label: int, near: Neighbours) -> Transport:
        own = self.prototype(groups[label])
        shared = self.prototype(torch.cat(list(groups.values())))
        return Transport(
            steps.semantic_gaps(query.views @ own, near.scores),
            steps.importance(query.views @ shared, self.scale),
            steps.importance(near.scores, self.scale),
        )

    def prototype(self, group: Tensor) -> Tensor:
        return unit(self.bank.vectors[group].mean(0))

    def nearest_others(self, query: Query, target: Tensor) -> Neighbours:
        """Find K_S images for `target` [dim] in the whole database, never the query's own."""
        count = self.settings.neighbours
        for depth in search_depths(count, len(self.database)):
            (scores,), (rows,) = self.database.search(target[None], depth)
            others = self.database.others(rows, query)
            if others.sum() >= count:
                break
        return Neighbours(scores[others][:count], rows[others][:count])

    def _solve(self, problems: list[Transport]) -> list[float]:
        """Solve all groups at once. One with fewer neighbours is padded with some that weigh nothing."""
        costs = pad_sequence([each.costs.T for each in problems], batch_first=True).mT
        targets = pad_sequence([each.targets for each in problems], batch_first=True)
        sources = torch.stack([each.sources for each in problems])
        device = self.database.device
        settings = self.settings
        solved = steps.transport_costs(
            costs.to(device),
            sources.to(device),
            targets.to(device),
            settings.regularisation,
            settings.iterations,
            settings.tolerance,
        )
        return solved.tolist()

    def _texts(self, group: Tensor | None) -> tuple[str, ...]:
        return () if group is None else tuple(dict.fromkeys(self.bank.texts[at] for at in group.tolist()))


def _gathered(task: Task, bank: Bank, sizes: Tensor) -> candidates.Candidates:
    """Take the candidates from a compiled file or the cache, or else search for them."""
    depth = candidates.depth_for(len(task.database), len(bank.labels), task.settings.neighbours)

    def build() -> Arrays:
        return candidates.gather(list(bank.vectors.split(sizes.tolist())), task.database, depth)._asdict()

    inputs = [bank.vectors.numpy(), sizes.numpy()]
    arrays = task.setup.stored("ratta") or cached_for(task.setup.view, build, inputs, "ratta", depth)
    return candidates.Candidates(**arrays)


def _views(task: Task) -> Views:
    settings = task.settings
    pooled = settings.preset == "fast" and task.texts.encoder.can_pool
    usual = _POOLED_VIEWS if pooled else _FAST_CROPS if settings.preset == "fast" else _PAPER_CROPS
    count = usual if settings.views is None else settings.views
    return Views("pooled" if pooled else "crops", count, settings.seed)
