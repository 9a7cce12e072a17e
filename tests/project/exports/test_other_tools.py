"""Exports loaded by tools too heavy for CI. They run in the Python that EXPORT_TOOLS_PYTHON names."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from project.exports.odd_names import ACCENTED, FORMULA, LIGHTROOM, by_person, labels_of, make_project

pytestmark = pytest.mark.export_tools

FIFTYONE = """
import json, os, sys
import fiftyone as fo

dataset = fo.Dataset.from_dir(sys.argv[1], dataset_type=fo.types.FiftyOneImageClassificationDataset)
assert all(os.path.isfile(sample.filepath) for sample in dataset)
labels = dataset.values("ground_truth")
print(json.dumps({each.ratta_id: [each.label, each.by, each.confidence] for each in labels}))
"""

LABEL_STUDIO = """
import json, sys
from pathlib import Path
from label_studio_sdk.converter import Converter
from label_studio_sdk.label_interface import LabelInterface

folder = Path(sys.argv[1])
config = (folder / "tasks.config.xml").read_text()
tasks = json.loads((folder / "tasks.json").read_text())
interface = LabelInterface(config)
interface.validate()
for number, task in enumerate(tasks, 1):
    assert interface.validate_task({"data": task["data"]})
    assert all(map(interface.validate_prediction, task["predictions"]))
    assert all(map(interface.validate_annotation, task["annotations"]))
    task["id"] = number

# A person labels one task, and Label Studio's own converter writes the exports.
task = next(task for task in tasks if task["predictions"])
result = [{"from_name": "label", "to_name": "image", "type": "choices", "value": {"choices": sys.argv[2:]}}]
task["annotations"] = [{"result": result}]
for each in tasks:
    for annotation in each["annotations"]:
        annotation.update(id=each["id"], completed_by=1, was_cancelled=False)
(folder / "done.json").write_text(json.dumps(tasks))
converter = Converter(config, str(folder), download_resources=False)
for kind in ("JSON", "CSV"):
    converter.convert(str(folder / "done.json"), str(folder / kind), kind, is_dir=False)
print(json.dumps(task["data"]["ratta_id"]))
"""


@pytest.fixture
def project(tmp_path, siglip):
    return make_project(tmp_path, siglip)


@pytest.fixture
def database(tmp_path):
    """The address of a MongoDB on loopback. The client waits for it to start."""
    assert shutil.which("mongod"), "FiftyOne needs mongod on the PATH"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (tmp_path / "mongo").mkdir()
    flags = ["--dbpath", tmp_path / "mongo", "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(["mongod", *flags], stdout=subprocess.DEVNULL) as server:
        yield f"mongodb://127.0.0.1:{port}"
        server.terminate()


def run_tool(script, home, *arguments, **variables):
    """What the script prints last. No tool may report its use or look for a newer version."""
    quiet = {"FIFTYONE_DO_NOT_TRACK": "true", "COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false"}
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONUTF8": "1", **quiet, **variables}
    command = [os.environ["EXPORT_TOOLS_PYTHON"], "-c", script, *arguments]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def test_fiftyone_loads_the_data_set(ratta, project, database, tmp_path):
    assert ratta("project", "export", project.path, "--format", "fiftyone", "-o", tmp_path / "set").code == 0
    loaded = run_tool(FIFTYONE, tmp_path, tmp_path / "set", FIFTYONE_DATABASE_URI=database)
    assert loaded == {each.id: [each.label, each.by, round(each.score, 6)] for each in project.answers()}


def test_label_studio_accepts_the_tasks_and_its_exports_come_back(ratta, project, tmp_path):
    folder = tmp_path / "studio"
    assert ratta("project", "export", project.path, "--format", "label-studio", "-o", folder).code == 0
    known = by_person(project)
    labelled = run_tool(LABEL_STUDIO, tmp_path, folder, ACCENTED)
    for export in ("JSON/result.json", "CSV/result.csv"):
        project.label(folder / export)
        assert by_person(project) == known | {labelled: ACCENTED}
        project.undo()


def test_exiftool_reads_the_side_cars_and_ratta_reads_what_it_rewrites(ratta, project, tmp_path):
    def export_and_read():
        assert ratta("project", "export", project.path, "--format", "xmp", "-o", photos).code == 0
        tags = ["-Subject", "-Rating", "-Warning"]
        files = [each.image + ".xmp" for each in project.answers()]
        rows = json.loads(subprocess.check_output(["exiftool", "-json", *tags, *files]))
        assert not any("Warning" in row for row in rows)
        return dict(zip(labels_of(project), rows, strict=True))

    photos = tmp_path / "photos"
    side_car = photos / "000.png.xmp"
    side_car.write_text(LIGHTROOM)
    (image_id,) = (each.id for each in project.answers() if each.image == str(photos / "000.png"))
    expected = {key: [label, f"ratta: by {by}"] for key, (label, by) in labels_of(project).items()}
    expected[image_id] = ["été", "blue", FORMULA, "ratta: by person"]
    assert {key: row["Subject"] for key, row in export_and_read().items()} == expected

    subprocess.run(["exiftool", "-overwrite_original", "-Subject+=mine", side_car], check=True)
    project.label({image_id: ACCENTED})
    row = export_and_read()[image_id]
    assert (row["Subject"], row["Rating"]) == (["été", "blue", "ratta: by person", "mine", ACCENTED], 4)
