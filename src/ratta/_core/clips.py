"""One answer for several frames: a video, a stack of pages or a burst of photos."""

import re
from collections.abc import Sequence

import numpy as np

from ratta._core.arrays import Array

_CLEAR = 0.8
"""A probability: the frame clearly shows that class."""
_LIKELY = 0.5
"""A probability: the frame shows some class, though it may be unclear which."""
_SHORT_CLIP = 10
"""Frames. In a longer clip one frame alone may be a slip of the model, so two are needed."""
_NOTHING_THERE = re.compile(
    r"(empty|blank|no|none|nothing|without)( .*)?|.* (empty|background)"
    r"|background|false trigger|absent|negative|normal|healthy|good|ok"
)


def background_classes(names: Sequence[str]) -> Array:
    """Return [classes]: whether each name says that nothing is there, as "empty" and "no defect" do."""
    plain = (" ".join(re.findall(r"[^\W_]+", name.casefold())) for name in names)
    return np.array([bool(_NOTHING_THERE.fullmatch(name)) for name in plain], bool)


def deciding_frames(probabilities: Array, background: Array, rejected: Array) -> Array:
    """Return [frames]: the frames whose mean is the clip's answer.

    They are those that show something most clearly, so that empty frames cannot outvote an animal that
    passes through. `probabilities` is [frames, classes], `background` [classes] marks the classes that mean
    nothing is there, and `rejected` [frames] marks the frames whose answer is *none of these*.
    """
    subjects = probabilities * ~background * ~rejected[:, None]
    needed = 1 if len(probabilities) <= _SHORT_CLIP else 2
    for frames in (subjects.max(1) >= _CLEAR, subjects.sum(1) > _LIKELY):
        if frames.sum() >= needed:
            return frames
    return rejected if rejected.all() else ~rejected
