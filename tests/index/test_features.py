"""The columns of features beside the embedding."""

import numpy as np
import pytest
import tiny
from retagging import retag, to_format_1

from ratta import Index
from ratta._encoders.models.first_stage import FOLDER_VARIABLE
from ratta._index.view import open_view
from ratta._inputs.images.pictures import Picture


def layers_by_id(view):
    return dict(zip(view.ids, view.features(np.arange(len(view)))["layers"].tolist(), strict=True))


@pytest.mark.parametrize("most_in_memory", [0, 100])
def test_a_view_gives_the_encoders_features_in_any_order(index, most_in_memory, monkeypatch):
    monkeypatch.setattr("ratta._index.view.MOST_IN_MEMORY", most_in_memory)
    view = open_view(index.store)
    rows = np.array([7, 2, 7])
    pictures = [Picture(sample.source) for sample in view.samples(rows.tolist())]
    expected = index.encoder().embed_with_features(pictures, keep=False).features.reshape(3, -1)
    np.testing.assert_allclose(view.features(rows)["layers"], expected, atol=2e-3)
    (block,) = view.blocks(features=True)
    np.testing.assert_array_equal(block.columns["layers"][rows], view.features(rows)["layers"])
    assert view.features(rows[:0])["layers"].shape == (0, expected.shape[1])


def test_a_view_from_the_cache_reads_on_through_a_removal(make, folder):
    index = make(folder)
    before = layers_by_id(open_view(index.store))
    view = open_view(index.store)
    assert index.remove(folder / "n") == 2
    assert layers_by_id(view) == before


def test_an_old_index_is_filled_and_keeps_its_ids(make, folder, encoded, ratta):
    index = make(folder)
    expected = open_view(index.store).features(np.arange(4))["layers"].tolist()
    ids = to_format_1(index.path)["id"].to_pylist()
    assert open_view(index.store).columns == ()
    retag(folder / "n/0.jpg")
    away = (folder / "s/3.jpg").rename(folder / "away")
    run = ratta("index", "fill", index.path)
    assert (run.code, "Filled 3 images" in run.out, "3.jpg: cannot be read" in run.err) == (1, True, True)
    assert open_view(index.store).columns == ()
    away.rename(folder / "s/3.jpg")
    assert (Index.open(index.path).fill().filled, sum(encoded)) == (1, 8)
    found = layers_by_id(open_view(index.store))
    np.testing.assert_allclose([found[each] for each in ids], expected, atol=2e-3)


def test_detail_is_added_to_old_rows_and_to_all_later_ones(make, folder, tmp_path, monkeypatch, encoded):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tiny.save_dinov2(tmp_path / "dinov2")))
    path = make(folder / "n").path
    Index.open(path, backend="torch").add(folder / "s/2.jpg", detail=True)
    index = Index.open(path, backend="torch")
    index.add(folder)
    view = open_view(index.store)
    assert (view.columns, sum(encoded)) == (("layers", "detail"), 4)
    expected = index.detail.column([Picture(source).image for source in view.sources])
    np.testing.assert_allclose(view.features(np.arange(4))["detail"], expected, atol=2e-2)
