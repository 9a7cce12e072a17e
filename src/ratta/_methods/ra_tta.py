"""`ratta`: RA-TTA as published."""

from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from ratta._encoders.views import Views
from ratta._index.database import Neighbours
from ratta._methods import ra_tta_steps as steps
from ratta._methods.interface import Answer, Query, Support
from ratta._methods.maths import best, unit
from ratta._methods.task import Task
from ratta._methods.text_only import Linear, pooled_vectors
from ratta._work import counted

_PAPER_CROPS = 100
_POOLED_VIEWS = 24
_FAST_CROPS = 4
_NO_GROUP = "No class had enough of the best descriptions, so the first answer stands."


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
    """Each description behind its class's first template, and that template alone."""
    pairs = list(zip(chain(*task.prompts(task.templates[:1])), task.descriptions, strict=True))
    vectors = task.embed([[*(f"{prefix} {text}" for text in texts), prefix] for prefix, texts in pairs])
    labels = torch.repeat_interleave(torch.tensor([len(some) for some in vectors]))
    return Bank(torch.cat(vectors), labels, tuple(chain(*((*texts, prefix) for prefix, texts in pairs))))


class RaTta(Linear):
    def __init__(self, task: Task) -> None:
        super().__init__(task, pooled_vectors(task))
        self.settings, self.database = task.settings, task.database
        self.bank = description_bank(task)
        sizes = self.bank.labels.bincount()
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
        groups = self.groups(chosen)
        found = self.retrieve(query, groups) if groups else {}
        if not found:
            label = int(initial.argmax())
            support = Support(label, self._texts(chosen[self.bank.labels[chosen] == label]))
            return Answer(initial, initial, (support,), () if groups else (_NO_GROUP,))
        distances = {label: self.distance(query, groups, label, near.rows) for label, near in found.items()}
        fused = steps.fuse(initial, steps.retrieval_prediction(distances, len(initial), self.scale))
        evidence = (
            Support(label, self._texts(groups.get(label)), tuple(rows.tolist()), tuple(scores.tolist()))
            for label, (scores, rows) in found.items()
        )
        return Answer(fused, initial, tuple(evidence))

    def choose(self, query: Query) -> Tensor:
        """Eq. 4. The descriptions that fit the image best."""
        scores = steps.description_scores(query.views, self.bank.vectors, self.settings.percentile)
        return best(scores, self.settings.top_descriptions)

    def groups(self, chosen: Tensor) -> dict[int, Tensor]:
        return steps.surviving_groups(chosen, self.bank.labels, self.needed)

    def retrieve(self, query: Query, groups: dict[int, Tensor]) -> dict[int, Neighbours]:
        """Eq. 5. The images nearest to each group's prototype."""
        prototypes = torch.stack([self.prototype(group) for group in groups.values()])
        found = self.nearest_others(query, prototypes)
        return {label: near for label, near in zip(groups, found, strict=True) if len(near.rows)}

    def distance(self, query: Query, groups: dict[int, Tensor], label: int, rows: Tensor) -> float:
        neighbours, prototype = self.database.vectors(rows), self.prototype(groups[label])
        return self.transport(
            steps.semantic_gaps(query.views, neighbours, prototype),
            steps.importance(query.views, self.prototype(torch.cat(list(groups.values()))), self.scale),
            steps.importance(neighbours, prototype, self.scale),
        )

    def transport(self, costs: Tensor, sources: Tensor, targets: Tensor) -> float:
        solver = self.settings.regularisation, self.settings.iterations, self.settings.tolerance
        return steps.transport_cost(costs, sources, targets, *solver)

    def prototype(self, group: Tensor) -> Tensor:
        return unit(self.bank.vectors[group].mean(0))

    def nearest_others(self, query: Query, targets: Tensor) -> list[Neighbours]:
        """K_S images for each of `targets` [targets, dim], never the query's own."""
        own, count = self.database._own_row(query.id, query.views[0]), self.settings.neighbours
        scores, rows = self.database.nearest(targets, count + 1)
        others = rows != (-1 if own is None else own)
        return [
            Neighbours(scores[at][keep][:count], rows[at][keep][:count]) for at, keep in enumerate(others)
        ]

    def _texts(self, group: Tensor | None) -> tuple[str, ...]:
        return () if group is None else tuple(dict.fromkeys(self.bank.texts[at] for at in group.tolist()))


def _views(task: Task) -> Views:
    settings = task.settings
    pooled = settings.preset == "fast" and task._encoder.can_pool
    usual = _POOLED_VIEWS if pooled else _FAST_CROPS if settings.preset == "fast" else _PAPER_CROPS
    count = usual if settings.views is None else settings.views
    return Views("pooled" if pooled else "crops", count, settings.seed)
