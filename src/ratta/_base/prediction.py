"""What a classifier says of one image."""

from dataclasses import asdict, dataclass
from typing import Any

from ratta._base.parts import Region

# JSON leaves these out while they are None or False.
_OPTIONAL = frozenset(
    """caption labelled trust before after pull initial_evidence none_score rejected by_person
    region time page frames estimated labels best category""".split()  # noqa: SIM905
)
# And these only while they are None.
_VERDICTS = ("flagged", "unfamiliar")
_OF_A_FAILURE = ("image", "region", "time", "page", "error")


@dataclass(frozen=True)
class Score:
    label: str
    score: float


@dataclass(frozen=True)
class Match:
    """An image of the index, with its score for a search or as evidence."""

    id: str
    source: str
    score: float
    caption: str | None = None
    labelled: bool = False
    """Whether a person gave it as an example of the class."""


@dataclass(frozen=True)
class Evidence:
    """What spoke for one class: its descriptions that fit the image, and images of the index."""

    label: str
    descriptions: tuple[str, ...]
    images: tuple[Match, ...]
    trust: float | None = None
    """How far those images were believed, from 0 to 1. Only `ratta-plus` judges it."""
    before: float | None = None
    """The class's probability in the first answer."""
    after: float | None = None
    """Its probability in the final answer."""
    pull: float | None = None
    """What the archive added to the class's logit, in nats. Only `ratta-plus` with no labels has it."""


@dataclass(frozen=True, kw_only=True)
class Prediction:
    image: str | None
    """The file's path, if the image came as one."""
    region: Region | None = None
    """The tile or box that the answer is for."""
    time: float | None = None
    """The frame that it is for, in seconds from the start of the video."""
    page: int | None = None
    """The page that it is for, from 1."""
    category: str | None = None
    """What the file of boxes calls the region."""
    frames: int | None = None
    """In the one answer for a whole clip or stack: how many frames or pages it was drawn from."""
    label: str | None = None
    """None if the score is below the classifier's `min_score`, or it was taught that this is none of them."""
    labels: tuple[str, ...] | None = None
    """Where an image may have several classes: all that it has. `label` joins them with a semicolon."""
    best: Score | None = None
    """Where the classes form a tree, and `label` may be a group: the best single class."""
    score: float = 0.0
    top: tuple[Score, ...] = ()
    """The leading classes, best first."""
    initial: Score | None = None
    """The answer before any adaptation."""
    evidence: tuple[Evidence, ...] = ()
    initial_evidence: Evidence | None = None
    """For the class of `initial`, if it lost and is not in `evidence`."""
    none_score: float | None = None
    """The chance that the image is of no listed class, if the method leaves one."""
    rejected: bool = False
    """Whether the answer is *none of these*, as taught. If not, a `label` of None is below `min_score`."""
    by_person: bool = False
    """Whether the label was given, and not inferred."""
    flagged: bool | None = None
    """Whether the image reaches the classifier's threshold, if it has one."""
    unfamiliar: bool | None = None
    """Whether the image is unlike those that the classifier was made from. None if that cannot be told."""
    estimated: bool = False
    """Whether the answer rests on the first stage of `--speed`, as the full model never saw the image."""
    notes: tuple[str, ...] = ()
    """What the method fell back on."""
    error: str | None = None
    """Why the image could not be read. If this is set, there is no answer."""

    def to_dict(self) -> dict[str, Any]:
        """Return a line of `ratta classify --format jsonl`."""
        content = asdict(self, dict_factory=_as_json)
        if self.error is not None:
            return {name: content[name] for name in _OF_A_FAILURE if name in content}
        del content["error"]
        if not self.notes:
            del content["notes"]
        return content


def _as_json(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in fields
        if not (name in _OPTIONAL and (value is None or value is False))
        and not (name in _VERDICTS and value is None)
    }
