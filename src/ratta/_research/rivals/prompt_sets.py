"""The rivals that differ only in their texts: `ensemble`, `cupl`, `visdesc` and `waffle`."""

import math
import random
import string
from collections.abc import Sequence
from statistics import fmean

from torch import Tensor

from ratta._encoders.models.open_clip_models import import_open_clip
from ratta._inputs.classes.prompts import BUILT_IN_TEMPLATES, spoken
from ratta._research.linear import LinearMethod, description_vectors
from ratta._research.task import Task
from ratta._research.tensors import means, unit

_FILLERS_OF_EACH_KIND = 15
_LONGEST_ATTRIBUTE_WORDS = 10
_ALPHABET = string.ascii_letters + string.digits
_WORDS = """
    absence balance cabinet daylight economy factor gallery harbour ignition journal kitchen ladder machine
    narrative object pattern quarter reason signal theory umbrella velocity weather yesterday agreement
    border century distance engine fortune gesture history interval justice knowledge language measure
    number opinion purpose question rhythm station traffic utility version window almost between certain
    double either formal gentle hollow inward jointly keen lately modest neither often partly quietly
    rather sudden tender upward vague wholly arrive borrow collect decide explain follow gather hurry
    imagine juggle kneel listen mention notice offer pretend quarrel remain suppose travel unfold vanish
""".split()  # noqa: SIM905


def ensemble_vectors(task: Task) -> Tensor:
    """[classes, dim]: the mean over many templates that are the same for every task."""
    prompts = task.prompts(ensemble_templates(task))
    return unit(means(task.embed(prompts)))


def ensemble_templates(task: Task) -> Sequence[str]:
    if task.settings.ensemble_templates:
        return task.settings.ensemble_templates
    if (open_clip := import_open_clip()) is None:
        task.note(
            f"The ensemble is ratta's own {len(BUILT_IN_TEMPLATES)} templates. For OpenAI's 80, install "
            "the open-clip extra or pass --ensemble-templates."
        )
        return BUILT_IN_TEMPLATES
    return [template("{}") for template in open_clip.OPENAI_IMAGENET_TEMPLATES]


class Ensemble(LinearMethod):
    """Radford et al., 2021."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, ensemble_vectors(task))


class Cupl(LinearMethod):
    """Pratt et al., 2023."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, description_vectors(task))


class VisDesc(LinearMethod):
    """Menon and Vondrick, 2023. The score is a mean of cosines, so the vectors are not normalised."""

    def __init__(self, task: Task) -> None:
        given = task.texts.classes.descriptions
        if not all(given):
            task.note("A class with no attributes is known by its name alone.")
        every = [text for texts in given for text in texts]
        if sum(map(_is_sentence, every)) > len(every) / 2:
            task.note("Sentences stand in for the short attributes that visdesc is meant for.")
        stop = "." if task.settings.regime == "imagenet" else ""
        texts = [
            [which(name, attribute) + stop for attribute in attributes] or [spoken(name)]
            for name, attributes in zip(task.texts.classes.spoken, given, strict=True)
        ]
        super().__init__(task, means(task.embed(texts)))


class Waffle(LinearMethod):
    """Roth et al., 2023: VisDesc, with random words and characters in place of attributes."""

    def __init__(self, task: Task) -> None:
        texts = waffle_texts(task.texts.classes.spoken, task.settings.seed)
        super().__init__(task, means(task.embed(texts)))


def which(name: str, attribute: str) -> str:
    link = "has "
    if attribute.startswith(("a", "used")):
        link = "is "
    elif attribute.startswith(("has", "often", "typically", "may", "can")):
        link = ""
    return f"{spoken(name)}, which {link}{attribute}"


def waffle_texts(names: Sequence[str], seed: int) -> list[list[str]]:
    """Fillers have about as many words as the names do, of about the same length."""
    words = [spoken(name).split() or [name] for name in names]
    groups = max(1, round(fmean(map(len, words))))
    mean_word = fmean(fmean(map(len, name)) for name in words)
    longest_word = fmean(max(map(len, name)) for name in words)
    word_length = max(1, round(mean_word))
    group_length = math.ceil(longest_word) // groups + 1
    draw = random.Random(seed)
    fillers = []
    for _ in range(_FILLERS_OF_EACH_KIND):
        random_words = [word[:word_length] for word in draw.choices(_WORDS, k=groups)]
        random_characters = ["".join(draw.choices(_ALPHABET, k=group_length)) for _ in range(groups)]
        fillers += [" ".join(random_words), ", ".join(random_characters)]
    return [[f"A photo of a {which(name, filler)}." for filler in fillers] for name in names]


def _is_sentence(text: str) -> bool:
    return text.endswith(".") or len(text.split()) > _LONGEST_ATTRIBUTE_WORDS
