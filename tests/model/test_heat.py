"""Odd patches, and where an answer came from."""

import io

import numpy as np
import pytest
import tiny
from PIL import Image

from ratta._core import oddness
from ratta._core.arrays import unit
from ratta._core.attribution import as_heat, cell_effects
from ratta._encoders.detail.detail import Detail
from ratta._encoders.loading import load_encoder
from ratta._encoders.models.first_stage import FOLDER_VARIABLE
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.kinds import Views, window_overlaps
from ratta._inputs.images.rendering import AUTOMATIC
from ratta._model.heat import heat_map
from ratta._model.model import Model
from ratta._outputs.heat_pictures import heat_picture


def peak(heat):
    return np.unravel_index(heat.argmax(), heat.shape)


def test_rare_patches_stay_odd_though_the_bank_was_learnt_with_them():
    random = np.random.default_rng(0)
    textures = random.normal(size=(5, 24))
    patches = textures[random.integers(5, size=(60, 2, 16))] + 0.2 * random.normal(size=(60, 2, 16, 24))
    patches[:6, :, 6] = random.normal(size=(6, 2, 24))
    distances = oddness.distances(unit(patches), oddness.learn_bank(unit(patches)))
    column = oddness.summary(distances)
    assert len(set(np.argsort(-oddness.oddness(column))[:6]) & set(range(6))) >= 5
    assert peak(oddness.odd_places(distances[oddness.oddness(column).argmax()])) == (1, 2)


def test_a_defect_in_a_fifth_of_the_images_gets_no_centre_of_its_own():
    random = np.random.default_rng(0)
    textures = random.normal(size=(5, 24))
    patches = textures[random.integers(5, size=(60, 2, 16))] + 0.05 * random.normal(size=(60, 2, 16, 24))
    patches[:12, :, :3] = random.normal(size=24) + 0.3 * random.normal(size=(12, 2, 3, 24))
    distances = oddness.distances(unit(patches), oddness.learn_bank(unit(patches)))
    assert distances[:12, :, :3].min() > 0.3 > distances[12:].max()


@pytest.mark.parametrize("place", [(3, 10), (7, 7), (11, 4)])
def test_windows_find_the_cell_that_drives_their_scores(place):
    overlaps = window_overlaps(Views("pooled", 255), 14)
    scores = 3 + overlaps[:, np.ravel_multi_index(place, (14, 14))] / overlaps.sum(1)
    assert np.abs(np.subtract(peak(cell_effects(overlaps, scores)), place)).max() <= 2
    assert not as_heat(cell_effects(overlaps, np.ones(256))).any()


def test_each_class_is_found_on_its_own_side(model):
    encoder = load_encoder(str(model), Runtime(backend="torch"))
    red, blue = (tiny.picture(colour, size=(32, 64)) for colour in ("red", "blue"))
    image = Image.fromarray(np.hstack([red, blue]))
    by_colour = Model.from_text(10 * encoder.embed_images([red, blue])[:, 0])
    for label in (0, 1):
        heat = heat_map(by_colour, encoder, image, label)
        halves = [half.sum() for half in np.hsplit(heat, 2)]
        assert halves[label] > 3 * halves[1 - label] and heat.max() == 1
    assert Image.open(io.BytesIO(heat_picture(image, heat, 48))).size == (48, 48)


def test_a_spot_is_odd_among_plain_images(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tiny.save_dinov2(tmp_path / "dinov2")))
    paths = tiny.write_pictures(tmp_path, 6, colours=["red"])
    detail = Detail.learn([*map(str, paths), b"broken"], AUTOMATIC, "torch")
    plain = tiny.picture("red", 99, (224, 224))
    spotted = plain.copy()
    spotted.paste("blue", (14 * 11, 14 * 3, 14 * 12, 14 * 4))
    assert oddness.oddness(detail.column([plain, spotted])).argmax() == 1
    assert peak(oddness.odd_places(detail.distances([spotted])[0])) == (3, 11)
