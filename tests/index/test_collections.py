import os
import pickle
import tarfile

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
import webdataset
from web import jpeg

from ratta import Classifier, Index
from ratta._inputs.images.pictures import Picture

IMAGES = [jpeg(colour, seed) for seed in range(3) for colour in tiny.COLOURS]
CAPTIONS = [f"a {colour} thing, number {seed}" for seed in range(3) for colour in tiny.COLOURS]
EXPECTED = {Picture(image).id: text for image, text in zip(IMAGES, CAPTIONS, strict=True)}


def write_shard(path, side_car="txt"):
    with path.open("wb") as file, webdataset.TarWriter(file, compress=path.suffix == ".gz") as writer:
        for at, (image, caption) in enumerate(zip(IMAGES, CAPTIONS, strict=True)):
            notes = {"txt": {"txt": caption}, "json": {"json": {"caption": caption}}, None: {}}[side_car]
            writer.write({"__key__": f"{at:09}", "jpg": image, "cls": at, **notes})
    return path


def img2dataset_table(with_images=False):
    columns = {
        "key": ["failed", *(f"{at:09}" for at in range(9))],
        "caption": ["never downloaded", *CAPTIONS],
        "status": ["failed_to_download", *["success"] * 9],
    }
    return pa.table(columns | ({"jpg": [None, *IMAGES]} if with_images else {}))


def write_dataset(path):
    features = {"image": datasets.Image(), "text": datasets.Value("string")}
    features["label"] = datasets.ClassLabel(names=["secret"])
    columns = {
        "image": [{"bytes": each, "path": None} for each in IMAGES],
        "text": CAPTIONS,
        "label": [0] * 9,
    }
    datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(path)
    return path


@pytest.fixture
def add(ratta, siglip, tmp_path, stored):
    def run(*sources):
        result = ratta("index", "add", tmp_path / "index", *sources, "--model", siglip)
        result.captions = {key: row["caption"] for key, row in stored(tmp_path / "index").items()}
        return result

    return run


@pytest.mark.parametrize("layout", ["tar", "gz", "json", "table", "files", "img2dataset", "datasets"])
def test_every_layout_keeps_images_and_captions(add, tmp_path, layout):
    (folder := tmp_path / "data").mkdir()
    if layout in ("tar", "gz", "json"):
        write_shard(
            folder / ("0.tar.gz" if layout == "gz" else "0.tar"), "json" if layout == "json" else "txt"
        )
    elif layout == "table":
        write_shard(folder / "00000.tar", None)
        pq.write_table(img2dataset_table(), folder / "00000.parquet")
        (folder / "00000_stats.json").write_text("{}")
    elif layout == "files":
        with tarfile.open(write_shard(tmp_path / "0.tar")) as archive:
            archive.extractall(folder / "00000", filter="data")
    elif layout == "img2dataset":
        pq.write_table(img2dataset_table(with_images=True), folder / "00000.parquet")
    else:
        write_dataset(folder / "train.parquet")
    first = add(folder)
    assert (first.code, first.captions) == (0, EXPECTED)
    assert "Added 0 images, 9 already there" in add(folder).out
    index = Index.open(tmp_path / "index")
    assert (index.remove(missing=True), index.verify().missing_files) == (0, 0)
    assert index.remove(folder) == 9


@pytest.mark.parametrize("past_header", [0, 100, 1700])
def test_a_truncated_shard_is_named_and_its_start_kept(add, tmp_path, past_header):
    shard = write_shard(tmp_path / "cut.tar")
    with tarfile.open(shard) as archive:
        os.truncate(shard, archive.getmember("000000004.jpg").offset + past_header)
    result = add(shard)
    assert (result.code, result.captions) == (1, dict(list(EXPECTED.items())[:4]))
    assert "cut.tar: the shard is truncated or damaged after 4 images" in result.err
    assert add(write_shard(shard)).captions == EXPECTED


def test_a_later_add_fills_in_captions(add, tmp_path):
    assert set(add(write_shard(tmp_path / "bare.tar", None)).captions.values()) == {None}
    assert add(write_shard(tmp_path / "full.tar")).captions == EXPECTED


def test_broken_archives_do_not_stop_the_run(add, tmp_path):
    (tmp_path / "junk.parquet").write_text("junk")
    (tmp_path / "empty.tar").touch()
    pq.write_table(img2dataset_table(), tmp_path / "urls.parquet")
    broken = [tmp_path / name for name in ("junk.parquet", "empty.tar", "urls.parquet")]
    result = add(*broken, write_shard(tmp_path / "0.tar"))
    assert (result.code, result.captions) == (1, EXPECTED)
    assert all(f"{path}: " in result.err for path in broken)


def test_urls_are_read_and_their_secrets_not_stored(add, tmp_path, site, stored):
    site.pages["/00.tar"] = write_shard(tmp_path / "0.tar").read_bytes()
    site.pages["/a.parquet"] = write_dataset(tmp_path / "a.parquet").read_bytes()
    result = add(f"{site.url}/{{00..01}}.tar?sig=hush", f"{site.url}/a.parquet", f"file://{tmp_path}/*.tar")
    assert (result.code, result.captions) == (1, EXPECTED)
    assert "18 already there, 1 failed" in result.out
    assert "01.tar: cannot be read (HTTP 404)" in result.err
    assert "hush" not in result.err + str(stored(tmp_path / "index"))


def test_captions_reach_neural_priming_and_the_evidence(add, tmp_path):
    add(write_shard(tmp_path / "0.tar"))
    classifier = Classifier(list(tiny.COLOURS), tmp_path / "index", method="neural-priming")
    (evidence,) = classifier.predict(jpeg("red", 50)).evidence
    assert sorted(image.caption for image in evidence.images) == [c for c in CAPTIONS if evidence.label in c]
    Classifier(list(tiny.COLOURS), tmp_path / "index").save(tmp_path / "compiled")
    cited = Classifier.load(tmp_path / "compiled").predict(jpeg("red", 50)).evidence
    pairs = {(image.id, image.caption) for each in cited for image in each.images}
    assert pairs and pairs <= set(EXPECTED.items())


def write_embeddings(folder, rows=5, records=5, dimension=32):
    vectors = np.random.default_rng(0).normal(size=(rows, dimension))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    (folder / "img_emb").mkdir(parents=True)
    (folder / "metadata").mkdir()
    np.save(folder / "img_emb/img_emb_0.npy", vectors)
    table = pa.table(
        {"image_path": [f"far/{at}.jpg" for at in range(records)], "caption": CAPTIONS[:records]}
    )
    pq.write_table(table, folder / "metadata/metadata_0.parquet")
    return vectors


def test_import_matches_rows_by_position(ratta, siglip, tmp_path, stored):
    vectors = write_embeddings(tmp_path / "out")
    command = ("index", "import", tmp_path / "index", tmp_path / "out", "--model", siglip)
    assert ratta(*command).code == 0
    assert "5 already there" in ratta(*command).out
    rows = list(stored(tmp_path / "index").values())
    assert [(row["source"], row["caption"]) for row in rows] == [
        (f"far/{at}.jpg", CAPTIONS[at]) for at in range(5)
    ]
    np.testing.assert_allclose([row["vector"] for row in rows], vectors, atol=1e-3)
    index = Index.open(tmp_path / "index")
    assert (index.remove(missing=True), index.verify().problems) == (0, ())


@pytest.mark.parametrize(
    ("fault", "message"), [({"records": 4}, "has 4 rows"), ({"dimension": 8}, "dimension 8")]
)
def test_import_refuses_before_it_writes(ratta, siglip, tmp_path, fault, message):
    write_embeddings(tmp_path / "out", **fault)
    result = ratta("index", "import", tmp_path / "index", tmp_path / "out", "--model", siglip)
    assert (result.code, message in result.err, (tmp_path / "index").exists()) == (2, True, False)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_import_reads_the_authors_databases(ratta, siglip, tmp_path, stored, protocol):
    vectors = np.random.default_rng(0).normal(size=(6, 32)).astype(np.float32)
    (tmp_path / "pets").write_bytes(pickle.dumps({"embedding": vectors, "size": np.int64(6)}, protocol))
    assert ratta("index", "import", tmp_path / "index", tmp_path / "pets", "--model", siglip).code == 0
    found = [row["vector"] for row in stored(tmp_path / "index").values()]
    np.testing.assert_allclose(found, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), atol=1e-3)


def test_import_runs_no_code_from_a_pickle(ratta, siglip, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "pets").write_bytes(pickle.dumps({"embedding": MakesFolder()}))
    result = ratta("index", "import", tmp_path / "index", tmp_path / "pets", "--model", siglip)
    assert (result.code, "not allowed" in result.err, (tmp_path / "made").exists()) == (2, True, False)


def test_import_compares_the_images_that_it_can_reach(ratta, index, siglip, tmp_path):
    write_embeddings(tmp_path / "out")
    (tmp_path / "far").mkdir()
    for at in range(5):
        (tmp_path / f"far/{at}.jpg").write_bytes(IMAGES[at])
    command = ("index", "import", tmp_path / "index", tmp_path / "out", "--model", siglip)
    run = ratta(*command)
    assert (run.code, "was not made with" in run.err, (tmp_path / "index").exists()) == (2, True, False)
    right = index.encoder().embed_images([Picture(each).image for each in IMAGES[:5]])[:, 0]
    np.save(tmp_path / "out/img_emb/img_emb_0.npy", right)
    assert ratta(*command).code == 0
