import pytest
import tiny

from ratta import Index
from ratta._encoders.encoder import Encoder


@pytest.fixture
def folder(tmp_path):
    """Four JPEGs, two at each of two sites."""
    for number in range(4):
        path = tmp_path / "photos" / "ns"[number // 2] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        tiny.picture(tuple(tiny.COLOURS)[number % 3], number, (80, 64)).save(path)
    return tmp_path / "photos"


@pytest.fixture
def make(index, tmp_path, monkeypatch):
    """Makes an index of some sources. Every index of the test shares one loaded model."""
    encoder = index.encoder()
    monkeypatch.setattr(Index, "encoder", lambda _: encoder)

    def made(*sources, path=tmp_path / "a.index", **flags):
        with monkeypatch.context() as patch:
            patch.setattr("ratta._encoders.loading.load_encoder", lambda *_: encoder)
            opened = Index.open(path, create=True)
        opened.add(sources, **flags)
        return opened

    return made


@pytest.fixture
def encoded(monkeypatch):
    """The number of images in each batch that has gone to the model."""
    counts = []
    usual = Encoder.embed_with_features

    def counting(self, pictures, *others, **named):
        counts.append(len(pictures))
        return usual(self, pictures, *others, **named)

    monkeypatch.setattr(Encoder, "embed_with_features", counting)
    return counts
