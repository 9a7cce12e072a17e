"""An index on S3-compatible storage. RATTA_TEST_S3_ENDPOINT names a server to use in place of moto's."""

import logging
import os
import secrets
import threading
import time

import botocore.session
import pytest
import tiny
from moto.server import ThreadedMotoServer

from ratta import Classifier, Index, RattaError
from ratta._index import bucket_place

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def endpoint():
    if given := os.environ.get("RATTA_TEST_S3_ENDPOINT"):
        yield given
        return
    logging.getLogger("werkzeug").disabled = True
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setattr(bucket_place, "LEASE_SECONDS", 2)
    botocore.session.get_session().create_client("s3").create_bucket(Bucket=(name := secrets.token_hex(6)))
    return f"s3://{name}"


def test_it_answers_as_a_local_index_does(ratta, bucket, siglip, pile, index, photos):
    store = bucket_place.BucketPlace(f"{bucket}/pile")
    for path in pile:
        store.write(path.name, path.read_bytes())
    assert "Added 36" in ratta("index", "add", f"{bucket}/a/index", f"{bucket}/pile", "--model", siglip).out
    remote = Index.open(f"{bucket}/a/index")
    ours, theirs = (Classifier(tiny.descriptions(), each).predict(photos[0]) for each in (remote, index))
    assert (ours.label, ours.score) == (theirs.label, pytest.approx(theirs.score, abs=1e-3))
    assert (remote.add(pile).known, remote.remove(f"{bucket}/pile/000.png")) == (36, 1)
    assert (remote.verify().images, remote.verify().problems) == (35, ())
    assert "is not a ratta index" in ratta("index", "add", f"{bucket}/pile", photos[0]).err
    assert "no such index" in ratta("index", "info", f"{bucket}/none").err
    assert "NoSuchBucket" in ratta("index", "info", f"{bucket}x/index").err


def test_remove_erases_and_compact_frees(ratta, bucket, siglip, photos):
    index = Index.open(f"{bucket}/index", create=True, model=siglip)
    for some in (photos[:2], photos[2:]):
        index.add(some)
    place = bucket_place.BucketPlace(index.path)
    (jpeg,) = index.thumbnails([index.search(image=photos[0])[0].id]).values()

    def is_stored():
        keys = [each["Key"].removeprefix("index/") for each in place._objects("")]
        return any(jpeg[-200:] in place.read(key) for key in keys)

    assert is_stored()
    index.remove(photos[0])
    assert not is_stored()
    live = place.bytes_of("images")
    index.add(photos[0].parent.rename(photos[0].parent.with_name("moved")))
    assert place.bytes_of("images") > 2 * live
    assert ratta("index", "compact", index.path).code == 0
    assert place.bytes_of("images") < 1.5 * live
    assert (index.verify().images, index.verify().problems) == (5, ())


def test_a_second_writer_waits_for_as_long_as_the_first_lives(bucket, siglip, photos):
    index = Index.open(f"{bucket}/index", create=True, model=siglip)
    second = threading.Thread(target=Index.open(index.path).add, args=[photos])
    with bucket_place.BucketPlace(index.path).sole_writer():
        second.start()
        time.sleep(2 * bucket_place.LEASE_SECONDS)
        assert (second.is_alive(), len(index)) == (True, 0)
    second.join()
    assert len(index) == 5


def test_a_silent_writer_loses_its_lease_and_cannot_commit(bucket, siglip, photos):
    index, silent = (
        Index.open(f"{bucket}/index", create=True, model=siglip),
        bucket_place.BucketPlace(f"{bucket}/index"),
    )
    silent._acquire()
    assert index.add(photos).added == 5
    with pytest.raises(RattaError, match="taken over"), silent.committing():
        pass


def test_a_reader_carries_on_through_remove_and_compact(bucket, make, photos):
    index = make(*photos, path=f"{bucket}/index")
    table = index.store.latest()
    index.remove(photos[0])
    assert index.compact().in_use
    assert len(index.store.take(table, [0, 1, 2, 3, 4], ["thumbnail"])) == 5
    del table
    assert not index.compact().in_use


@pytest.mark.parametrize("ignored", ["IfNoneMatch", "IfMatch"])
def test_a_store_that_ignores_conditions_is_not_written_to(bucket, make, photos, monkeypatch, ignored):
    usual = bucket_place.BucketPlace._call

    def careless(place, operation, **arguments):
        arguments.pop(ignored, None)
        return usual(place, operation, **arguments)

    monkeypatch.setattr(bucket_place.BucketPlace, "_call", careless)
    with pytest.raises(RattaError, match="ignores conditional writes"):
        make(*photos, path=f"{bucket}/index")
    assert bucket_place.BucketPlace(f"{bucket}/index").names() is None
