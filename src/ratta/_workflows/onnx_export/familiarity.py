"""Whether an image is unlike the archive, as a graph. It mirrors `Familiarity.distances`."""

from functools import reduce
from operator import or_

import numpy as np

from ratta._core.familiarity import Familiarity
from ratta._core.reduction import layers_in
from ratta._workflows.onnx_export.graph import Traced
from ratta._workflows.onnx_export.heads import lengths


def unfamiliar(vectors: Traced, layers: Traced, familiarity: Familiarity, dim: int) -> Traced:
    """From unit vectors [images, dim] and the column `layers` [images, width] to [images]."""
    values = vectors
    blocks = [np.arange(dim)]
    if familiarity.columns:
        values = vectors.op("Concat", layers, axis=1)
        blocks += [each[0] for each in layers_in(np.arange(dim, len(familiarity.scales))[None])]
    values = values * familiarity.scales
    beyond = []
    for places, centre, whitening, radius in zip(
        blocks, familiarity.centres, familiarity.whitenings, familiarity.radii(), strict=True
    ):
        # Summing a block down to the width is linear, so the whitening can take it in.
        of_values = whitening[np.arange(len(places)) % len(centre)]
        beyond.append(lengths(values.take(places, 1) @ of_values - centre @ whitening) > radius)
    return reduce(or_, beyond).reshape(-1)
