"""What the package asks pip for, and what it brings itself."""

import tomllib

import pytest
from packaging.requirements import Requirement
from PIL import Image
from places import ROOT

from ratta._index.cluster import without_dashboard
from ratta._workflows.demo import SUBJECTS, lay_out
from ratta.errors import RattaError


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("darwin", "x86_64", False),
        ("win32", "ARM64", False),
        ("linux", "ppc64le", False),
    ],
)
@pytest.mark.parametrize("name", ["onnxruntime", "openvino"])
def test_a_runtime_is_asked_for_only_where_it_has_a_wheel(name, system, machine, has_wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["openvino"]]
    (runtime,) = (each for each in map(Requirement, wanted) if each.name == name)
    assert runtime.marker.evaluate({"sys_platform": system, "platform_machine": machine}) == has_wheel


def test_the_demo_brings_its_photos_and_their_credits(tmp_path):
    lay_out(tmp_path)
    credits = (tmp_path / "CREDITS.txt").read_text()
    for subject in SUBJECTS.values():
        path = tmp_path / "photos" / subject.file
        with Image.open(path) as photo:
            assert photo.format == Image.registered_extensions()[path.suffix]
        assert f"{path.stem}: {subject.credit}" in credits


def test_a_ray_whose_dashboard_cannot_be_stopped_is_refused(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(RattaError, match="without its dashboard"):
        without_dashboard()
