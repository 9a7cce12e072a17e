import pytest

from ratta import Classifier, UsageError
from ratta._encoders.models.torch_encoder import TorchEncoder

CAP_BYTES = 200_000


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def size(cache):
    return sum(file.stat().st_size for file in cache.glob("embeddings*"))


@pytest.fixture
def encodes(cache, photos, monkeypatch):
    """Classify among a set of names that takes about 45 kB of the cache. Says if any had to be encoded."""
    calls = []
    run_text = TorchEncoder.run_text
    monkeypatch.setattr(TorchEncoder, "run_text", lambda *arguments: calls.append(1) or run_text(*arguments))

    def run(number, model):
        calls.clear()
        names = [f"thing {number} {at}" for at in range(180)]
        Classifier(names, model=model, method="zero-shot", backend="torch").predict(photos[0])
        return bool(calls)

    return run


def test_the_least_recently_used_leave_first_whatever_their_model(encodes, cache, siglip, clip, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_MB", str(CAP_BYTES / 1e6))
    assert encodes(0, siglip)
    assert encodes(1, siglip)
    for number in range(2, 6):
        assert not encodes(0, siglip)
        assert encodes(number, clip)
        assert size(cache) <= CAP_BYTES
    assert encodes(1, siglip)

    monkeypatch.setenv("RATTA_CACHE_MB", str(CAP_BYTES / 2e6))
    assert encodes(6, siglip)
    assert size(cache) <= CAP_BYTES / 2


def test_a_cap_of_zero_changes_no_answer(cache, siglip, photos, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_MB", "0")
    without = Classifier("red,blue", model=siglip, backend="torch").predict(photos[0])
    monkeypatch.delenv("RATTA_CACHE_MB")
    assert Classifier("red,blue", model=siglip, backend="torch").predict(photos[0]) == without


def test_a_cap_that_is_no_number_is_named(cache, siglip, photos, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_MB", "2 GB")
    with pytest.raises(UsageError, match="RATTA_CACHE_MB must be a number"):
        Classifier("red,blue", model=siglip, backend="torch").predict(photos[0])
