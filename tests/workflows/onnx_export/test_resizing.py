"""The exported graph resizes to the same bytes as `classify` does."""

import numpy as np
import pytest
from onnx_runs import session
from PIL import Image

from ratta._encoders.identity import Preprocessing
from ratta._encoders.views.kinds import plain_view
from ratta._workflows.onnx_export.graph import Graph
from ratta._workflows.onnx_export.resizing import resized
from ratta.errors import UsageError

SIZE = 28
EDGE_CASES = [(1, 1), (1, 90), (300, 1), (SIZE, SIZE), (SIZE, 61), (61, SIZE), (48, 38), (49, 38), (900, 700)]


def resizer(resample, short_side):
    steps = Preprocessing(SIZE, short_side, resample, (0, 0, 0), (1, 1, 1))
    graph = Graph()
    images = graph.input("image", np.uint8, ["batch", "height", "width", 3])
    graph.output("resized", resized(images, steps), ["batch", SIZE, SIZE, 3])
    return steps, session(graph)


@pytest.mark.parametrize("short_side", [None, SIZE, SIZE + 5])
@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_every_byte_is_pillows(resample, short_side):
    steps, graph = resizer(resample, short_side)
    random = np.random.default_rng(0)
    for shape in [*EDGE_CASES, *random.integers(2, 150, (60, 2))]:
        images = random.integers(0, 256, (2, *shape, 3), np.uint8)
        images[1] = 255 * (images[1] > 127)  # The cubic overshoots at hard edges.
        expected = [plain_view(Image.fromarray(image), steps) for image in images]
        np.testing.assert_array_equal(graph.run(None, {"image": images})[0], expected, str(shape))


def test_an_older_pillow_always_goes_across_first(monkeypatch):
    monkeypatch.setattr("PIL.__version__", "11.3.0")
    _, graph = resizer(Image.Resampling.BICUBIC, None)
    image = np.random.default_rng(0).integers(0, 256, (90, 40, 3), np.uint8)
    expected = Image.fromarray(image).resize((SIZE, 90)).resize((SIZE, SIZE))
    np.testing.assert_array_equal(graph.run(None, {"image": image[None]})[0][0], expected)


def test_another_filter_is_refused():
    with pytest.raises(UsageError, match="lanczos filter"):
        resizer(Image.Resampling.LANCZOS, None)
