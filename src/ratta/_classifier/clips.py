"""Inputs taken apart, and the one answer for a video or a stack from the answers for its frames."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratta._base.errors import ImageError
from ratta._base.parts import part_name
from ratta._base.prediction import Prediction
from ratta._core.clips import background_classes, deciding_frames
from ratta._inputs.files.splitting import Splitter
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.pictures import Broken
from ratta._model.evidence import Posterior


class Role(NamedTuple):
    is_frame: bool = False
    """Whether it is a frame, a page, or a tile of one."""
    ends_clip: bool = False


def pieces(
    images: Iterable[ImageInput], splitter: Splitter, announce: Callable[[Role], object]
) -> Iterator[ImageInput | Broken]:
    """Give what is to be encoded. The role of each is announced before it is given."""
    for image in images:
        for piece, role in _pieces_of(image, splitter):
            announce(role)
            yield piece


def _pieces_of(image: ImageInput, splitter: Splitter) -> list[tuple[ImageInput | Broken, Role]]:
    if not isinstance(image, str | os.PathLike):
        is_cut = splitter.splitting.tiles or splitter.splitting.boxes
        return [(Broken(None, "tiles and boxes need the path of a file") if is_cut else image, Role())]
    path = os.fspath(image)
    try:
        parts = splitter.parts(path)
    except ImageError as error:
        return [(Broken(path, str(error)), Role())]
    is_clip = any(part.time is not None or part.page is not None for part in parts)
    return [(part_name(path, part), Role(is_clip, is_clip and part is parts[-1])) for part in parts]


class Clip:
    def __init__(self) -> None:
        self._answers: list[Posterior] = []
        self._unfamiliar: list[bool] = []
        self._frames: set[tuple[float | None, int | None]] = set()

    @property
    def frames(self) -> int:
        return len(self._frames)

    @property
    def unfamiliar(self) -> bool | None:
        """Whether most frames are. In a long clip, a few will be by chance."""
        return 2 * sum(self._unfamiliar) > len(self._unfamiliar) if self._unfamiliar else None

    def add(self, frame: Prediction, answer: Posterior) -> None:
        self._answers.append(answer)
        if frame.unfamiliar is not None:
            self._unfamiliar.append(frame.unfamiliar)
        self._frames.add((frame.time, frame.page))

    def posterior(self, classes: Sequence[str]) -> Posterior:
        """Return the mean of the deciding frames, with the evidence of the one that speaks most for it."""
        deciding = deciding_frames(
            np.stack([each.probabilities for each in self._answers]),
            background_classes(classes),
            np.array([each.rejected for each in self._answers]),
        )
        answers = [self._answers[at] for at in np.flatnonzero(deciding)]
        probabilities = np.stack([each.probabilities for each in answers]).mean(0)
        firsts = [each.probabilities if each.initial is None else each.initial for each in answers]
        label = probabilities.argmax()
        clearest = max(answers, key=lambda each: float(each.probabilities[label]))
        return replace(
            clearest, probabilities=probabilities, initial=np.stack(firsts).mean(0), by_person=False, given=()
        )
