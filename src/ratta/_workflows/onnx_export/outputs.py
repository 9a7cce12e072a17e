"""The outputs of an exported file: from the head's probabilities to the labels that `classify` gives."""

from typing import Any

import numpy as np

from ratta._core.arrays import TINY
from ratta._core.learning.learner import EVEN_ODDS
from ratta._core.threshold import Threshold
from ratta._core.tree import Tree
from ratta._setup.methods import RECOMMENDED
from ratta._setup.setup import Setup
from ratta._workflows.onnx_export.graph import Graph, Traced
from ratta._workflows.onnx_export.heads import NO_LABEL, Head

BATCH = "batch"


def add_outputs(graph: Graph, answers: Head, setup: Setup, method: str, min_score: float) -> dict[str, Any]:
    """Declare every output, and return the facts that a reader of the metadata needs to understand them."""
    probabilities = answers.probabilities
    by_class = (BATCH, len(setup.classes))
    threshold = setup.threshold if method == RECOMMENDED else None
    facts: dict[str, Any] = {}
    graph.output("probabilities", probabilities, by_class)
    label = answers.labels(min_score)
    members = probabilities > EVEN_ODDS if setup.examples.several else None
    if threshold:
        flagged, label, members = _flagged(answers, members, len(setup.classes), threshold, min_score)
        graph.output("flagged", flagged, [BATCH])
        positive = [setup.classes.names[at] for at in threshold.positives]
        facts["threshold"] = {"positive": positive, "score": threshold.score}
    graph.output("label", label, [BATCH])
    if members is not None:
        graph.output("labels", members, by_class)
    elif setup.tree.has_groups and not threshold:
        graph.output("node", _node(answers, setup.tree, min_score), [BATCH])
        facts["nodes"] = setup.tree.nodes
    return facts


def _flagged(
    answers: Head, members: Traced | None, classes: int, threshold: Threshold, min_score: float
) -> tuple[Traced, Traced, Traced | None]:
    """Mirror `with_threshold`: return the flags, the labels, and the sets if there are any."""
    probabilities = answers.probabilities
    graph = probabilities.graph
    is_positive = np.isin(np.arange(classes), threshold.positives)
    flagged = (probabilities.take(threshold.positives, 1).sum(1) < threshold.score).op("Not")
    likeliest = (probabilities - 2 * ~is_positive).argmax(1)
    otherwise = Head(probabilities - 2 * is_positive, answers.rejected).labels(min_score)
    if members is not None:
        added = graph.constant(np.eye(classes), bool).take(likeliest, 0)
        column = flagged.reshape(-1, 1)
        members = (members & (column | ~is_positive)) | (column & added)
    return flagged, likeliest.where(flagged, otherwise), members


def _node(answers: Head, tree: Tree, min_score: float) -> Traced:
    """Mirror `Tree.deepest_sure`."""
    levels = np.empty(len(tree.nodes))
    for level in range(tree.depth, 0, -1):
        levels[tree.at_level(level)] = level
    summed = answers.probabilities @ tree.members.T
    shares = summed / answers.probabilities.sum(1, keepdims=True).clip(min=TINY)
    sure_levels = shares.alike(0).where(shares < tree.bars, levels)
    node = sure_levels.argmax(1)
    withheld = summed.op("GatherElements", node.reshape(-1, 1), axis=1).reshape(-1) < min_score
    withheld = withheld | (sure_levels.max(1) < 1)
    if answers.rejected is not None:
        withheld = withheld | answers.rejected
    return node.graph.integers(NO_LABEL).where(withheld, node)
