"""How far an image lies from an archive, and whether a batch of images has drifted from it.

The distance is Mahalanobis's, in the embedding and in each middle layer. The embedding tells of foreign
subjects, and the layers of blur and bad light, which the embedding was trained to overlook. A distance is
judged against those of the archive's own images, each left out of the fit.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import bdtrc, ndtri

from ratta._core.arrays import LAYERS, TINY, Array, Columns
from ratta._core.reduction import layers_in

UNFAMILIAR = 1
"""Distances are in units of the bar, so an image beyond this is unfamiliar."""
FEWEST_REFERENCES = 20
MOST_REFERENCES = 2048
_WIDTH = 256
"""Each block is summed down to this many values, which keeps the fit quick and a compiled file small."""
_SHRINKAGE = 0.1
"""Mean variances, added in every direction."""
_BEYOND = 0.005
"""The share of the archive's own images that lie beyond the bar."""
_LEAST_BAR = 3.3
"""Standard deviations, at the least: few images say little of the tail."""
_DOUBT = 10
"""Images: with so few, that bar would be twice as high, since their deviation is itself unsure."""
_LEAST_SPREAD = 1e-3
"""Of a log-distance, for an archive of equal images."""
_MOST_BY_CHANCE = 0.02
"""The share of a batch from the archive's own source that may be unfamiliar."""
_LEAST_SHIFT = 0.03
"""Of the chance that a new image lies farther than an old one, above a half. Less is no drift."""
_RISK = 0.01
"""Of a false alarm, for each of the two signs of drift."""


class Familiarity(NamedTuple):
    """Its first block is the embedding, and any others are layers."""

    scales: Array
    """[values]: they standardise the embedding and the layers, side by side."""
    centres: Array
    """[blocks, width]."""
    whitenings: Array
    """[blocks, width, width]."""
    left_out: Array
    """[references, blocks]: the logarithm of each reference's distance from the others."""

    @classmethod
    def fit(cls, embeddings: Array, columns: Columns) -> "Familiarity | None":
        """Learn from a fair sample of the archive, unless it is too small."""
        if len(embeddings) < FEWEST_REFERENCES:
            return None
        layers = columns[LAYERS].astype(np.float32) if LAYERS in columns else embeddings[:, :0]
        spreads = np.hstack([embeddings, layers]).std(0)
        scales = 1 / spreads.clip(min=max(1e-3 * float(spreads.mean()), TINY**0.5))
        blocks = _blocks(embeddings, layers, scales)
        centres = blocks.mean(1)
        whitenings, left_out = zip(*map(_whiten, blocks - centres[:, None]), strict=True)
        return cls(scales, centres, np.stack(whitenings), np.stack(left_out, axis=1))

    @property
    def columns(self) -> tuple[str, ...]:
        return (LAYERS,) if len(self.centres) > 1 else ()

    def distances(self, embeddings: Array, columns: Columns) -> Array:
        """[images, dim] to [images]. An image without the layers is judged by its embedding alone."""
        layers = columns[LAYERS] if self.columns and LAYERS in columns else embeddings[:, :0]
        blocks = _blocks(embeddings, layers, self.scales)
        used = slice(len(blocks))
        whitened = (blocks - self.centres[used, None]) @ self.whitenings[used]
        return self._judged(np.log(np.linalg.norm(whitened, axis=2).clip(min=TINY)).T)

    def usual(self, with_layers: bool) -> Array:
        """[references]: the distances that images from the archive's own source have."""
        return self._judged(self.left_out if with_layers else self.left_out[:, :1])

    def radii(self) -> Array:
        """[blocks]: an image is unfamiliar if its whitened offset in any block is longer than this."""
        bars, _ = _bars(self.left_out)
        return np.exp(bars)

    def _judged(self, logs: Array) -> Array:
        """[images, blocks] to [images]: the block that stands out most, in units of the bar."""
        bars, spreads = _bars(self.left_out[:, : logs.shape[1]])
        return np.exp(((logs - bars) / spreads).max(1) * spreads.mean())


def has_drifted(distances: Array, usual: Array) -> bool:
    """Say whether too many of a batch are unfamiliar, or the batch as a whole lies farther out."""
    count = len(distances)
    if not count:
        return False
    if bdtrc(int((distances > UNFAMILIAR).sum()) - 1, count, _MOST_BY_CHANCE) < _RISK:
        return True
    # Mann and Whitney's test.
    farther = np.searchsorted(np.sort(usual), distances).mean() / len(usual)
    error = np.sqrt((count + len(usual) + 1) / (12 * count * len(usual)))
    return bool(farther > 0.5 + _LEAST_SHIFT + ndtri(1 - _RISK) * error)


def one_of_each_file(files: Array) -> Array:
    """Return the places of the references, from [images] file numbers. A file's parts are near copies."""
    firsts = np.sort(np.unique(files, return_index=True)[1])
    return firsts if len(firsts) >= FEWEST_REFERENCES else np.arange(len(files))


def _bars(left_out: Array) -> tuple[Array, Array]:
    """Return each block's bar and standard deviation, from the log-distances [references, blocks]."""
    centres = left_out.mean(0)
    spreads = left_out.std(0).clip(min=_LEAST_SPREAD)
    usual = ((left_out - centres) / spreads).max(1)
    deviations = max(np.quantile(usual, 1 - _BEYOND), _LEAST_BAR * (1 + _DOUBT / len(usual)))
    return centres + deviations * spreads, spreads


def _blocks(embeddings: Array, layers: Array, scales: Array) -> Array:
    """Return [blocks, images, width]."""
    values = np.hstack([embeddings, layers]).astype(np.float32)
    values *= scales[: values.shape[1]]
    first, rest = np.hsplit(values, [embeddings.shape[1]])
    parts = [first, *(layers_in(rest) if rest.size else ())]
    width = min(_WIDTH, first.shape[1])
    padded = (np.pad(part, [(0, 0), (0, -part.shape[1] % width)]) for part in parts)
    return np.stack([part.reshape(len(part), -1, width).sum(1) for part in padded])


def _whiten(offsets: Array) -> tuple[Array, Array]:
    """Return the whitening [width, width] of centred rows, and each row's log-distance from the others."""
    count, width = offsets.shape
    scatter = offsets.T.astype(np.float64) @ offsets
    ridge = _SHRINKAGE * max(scatter.diagonal().mean(), TINY) * max(1, width / count)
    root = np.linalg.cholesky(scatter + ridge * np.eye(width))
    whitening = solve_triangular(root, np.eye(width), lower=True).T
    # Leaving a row out moves the centre and the scatter, which Sherman and Morrison's formula undoes.
    shift = count / (count - 1)
    leverages = ((offsets @ whitening) ** 2).sum(1)
    squares = shift**2 * leverages / (1 - shift * leverages).clip(min=TINY)
    return whitening.astype(np.float32), np.log(squares.clip(min=TINY)).astype(np.float32) / 2
