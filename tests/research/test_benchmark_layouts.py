"""Each named benchmark, on a miniature tree whose images are the colour of their class."""

import json
import shutil
from pathlib import Path

import pytest
import tiny

from ratta import UsageError
from ratta._inputs.classes.reader import read_classes
from ratta._research.bench import layouts
from ratta._research.bench.benchmarks import BENCHMARKS, find_benchmark
from ratta._research.bench.reproduce import published

NAMES = list(tiny.COLOURS)


def lay_out(root, benchmark):
    folder = root / benchmark.folder
    files, paths = {}, [f"{name}.png" for name in NAMES]
    if benchmark.layout is layouts.split_json:
        rows = [[path, label, NAMES[label]] for label, path in enumerate(paths)]
        files[benchmark.split] = json.dumps(
            {"train": [["unused.png", 0, "red"]], "val": [], "test": rows[::-1]}
        )
    elif benchmark.layout is layouts.caltech256:
        named = {0: "001.red", 251: "252.green-101", 252: "253.faces-easy-101", 256: "257.blue"}
        train = [["unused.png", label, named.get(label, f"{label}.other{label}")] for label in range(257)]
        test = [
            [path, label, named[label]]
            for path, label in zip([*paths, "face.png"], (0, 251, 256, 252), strict=True)
        ]
        files[benchmark.split] = json.dumps({"train": train, "test": test})
    elif benchmark.layout is layouts.aircraft:
        paths = [f"{name}.jpg" for name in NAMES]
        files = {
            "variants.txt": "blue\ngreen\nred\nF/A 18\n",
            benchmark.split: "red red\ngreen green\r\nblue blue\n",
        }
    elif benchmark.layout is layouts.resisc45:
        paths = [f"{name}/{name}_007.jpg" for name in NAMES]
        files[benchmark.split] = "\n".join(Path(path).name for path in paths)
    elif benchmark.layout is layouts.cub200:
        paths = [f"00{at}.{name}/{name}.jpg" for at, name in enumerate(NAMES, 1)]
        files["images.txt"] = "".join(
            f"{at} {path}\n" for at, path in enumerate([*paths, "001.red/x.jpg"], 1)
        )
        files |= {"image_class_labels.txt": "1 1\n2 2\n3 3\n4 1\n", benchmark.split: "1 0\n2 0\n3 0\n4 1\n"}
    else:
        order = {0: "red", 2: "green", 10: "blue"}
        files[root / "imagenet/classnames.txt"] = "".join(
            f"n{at:08} {order.get(at, 'missile')}\n" for at in range(11)
        )
        pattern = "n{:08}/{}.png" if benchmark.layout is layouts.wordnet_folders else "{}/{}.png"
        paths = [pattern.format(*pair) for pair in order.items()]
        files[folder / benchmark.images / "README.txt"] = "stray"
    for name, path in zip(NAMES, paths, strict=True):
        (folder / benchmark.images / path).parent.mkdir(parents=True, exist_ok=True)
        tiny.picture(name).save(folder / benchmark.images / path)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)


@pytest.mark.parametrize("benchmark", BENCHMARKS, ids=lambda benchmark: benchmark.name)
def test_layout(benchmark, tmp_path):
    with pytest.raises(UsageError, match="is missing; get it from"):
        benchmark.read(tmp_path, None)
    lay_out(tmp_path, benchmark)
    data = benchmark.read(tmp_path, None)
    assert len(data.items) == 3
    for item in data.items:
        assert Path(item.path).is_file()
        assert Path(item.path).name.startswith(data.classes.names[item.label])


@pytest.mark.parametrize(
    ("title", "inner"),
    [
        ("ImageNet-A", "imagenet-a"),
        ("ImageNet-V2", "imagenetv2-matched-frequency-format-val"),
        ("ImageNet-R", "imagenet-r"),
        ("ImageNet-Sketch", "images"),
        ("ImageNet-Sketch", "sketch"),
    ],
)
def test_a_shift_as_coop_lays_it_out(title, inner, tmp_path):
    lay_out(tmp_path, benchmark := find_benchmark(title))
    folder = tmp_path / benchmark.folder
    flat = benchmark.read(tmp_path, None)
    shutil.move(folder, tmp_path / inner)
    folder.mkdir()
    shutil.move(tmp_path / inner, folder)
    shutil.move(tmp_path / "imagenet/classnames.txt", folder)
    nested = benchmark.read(tmp_path, None)
    assert nested.classes.names == flat.classes.names
    assert {(Path(item.path).relative_to(folder / inner), item.label) for item in nested.items} == {
        (Path(item.path).relative_to(folder), item.label) for item in flat.items
    }


@pytest.mark.parametrize("title", ["imagenet_1k", "ImageNet-V2"])
def test_the_authors_name_for_imagenet(title, ratta, tmp_path, index, class_file):
    lay_out(tmp_path, find_benchmark(title))
    folders = ["--root", tmp_path, "--descriptions", tmp_path, "--indexes", tmp_path]
    call = ["reproduce", *folders, "--sets", title, "--method", "cupl"]
    assert ("CuPL_prompts_imagenet_1k.json is missing" in ratta(*call).err) == (title == "imagenet_1k")
    described = json.loads(class_file.read_text()) | {"missile": ["It is long."]}
    (tmp_path / "CuPL_prompts_imagenet_1k.json").write_text(json.dumps(described))
    shutil.copytree(index.path, tmp_path / "imagenet_1k.index")
    assert ratta(*call).code == 0


def test_descriptions_are_found_by_name_or_else_by_position(tmp_path):
    lay_out(tmp_path, birds := find_benchmark("CUB200"))
    assert birds.read(tmp_path, read_classes("Blue,extra,red,green")).classes.names == (
        "red",
        "green",
        "Blue",
    )
    assert "by position" in birds.read(tmp_path, read_classes("red,green bird,blue")).notes[-1]
    with pytest.raises(UsageError, match="lacks 1 name, such as 'green'"):
        birds.read(tmp_path, read_classes("blue,green bird,red"))


def test_published_figures_give_the_papers_means():
    figures = list(published()["ratta"].values())
    assert [sum(figures[:13]) / 13, sum(figures[13:]) / 4] == pytest.approx([73.09, 63.47], abs=0.01)


@pytest.mark.slow
def test_reproduce_and_eval_by_name(ratta, tmp_path, index, class_file):
    for title, name in (("Pets", "oxford_pets"), ("ImageNet-A", "imagenet")):
        lay_out(tmp_path, find_benchmark(title))
        shutil.copy(class_file, tmp_path / f"CuPL_prompts_{name}.json")
        shutil.copytree(index.path, tmp_path / f"{name}.index")
    folders = ["--root", tmp_path, "--descriptions", tmp_path, "--indexes", tmp_path]
    result = ratta("reproduce", *folders, "--sets", "pets,imagenet-a", "--views", 4)
    assert all(part in result.out for part in ("Table 1", "[92.78]", "Table 2", "[59.21]", "neural-priming"))
    assert ratta("reproduce", *folders).code == 2
    run = json.loads(ratta("eval", "imagenet-a", "--root", tmp_path, "--index", index.path, "--json").out)[
        "run"
    ]
    assert (run["templates"], run["settings"]["percentile"]) == (["a photo of the {}."], 0.9)
