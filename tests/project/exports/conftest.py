"""The project of odd_names.py, and a command that exports it."""

import shutil

import pytest
from project.exports.odd_names import contents, make_project

from ratta import Project


@pytest.fixture(scope="session")
def original(tmp_path_factory, siglip):
    return make_project(tmp_path_factory.mktemp("work"), siglip)


@pytest.fixture
def photos(original):
    folder = original.path.parent / "photos"
    before = contents(folder)
    yield folder
    for path in contents(folder).keys() - before.keys():
        path.unlink()
    assert contents(folder) == before


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copy(original.path, tmp_path))


@pytest.fixture
def export(ratta, project, tmp_path):
    def run(output, kind=None, code=0):
        flags = ["--format", kind] if kind else []
        result = ratta("project", "export", project.path, "-o", tmp_path / output, *flags)
        assert result.code == code, result.err
        return result.err if code else tmp_path / output

    return run
