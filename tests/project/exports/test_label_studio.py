"""Tasks for Label Studio, and its annotations as labels."""

import csv
import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from project.exports.odd_names import ACCENTED, FORMULA, ODD_FILES, by_person


def annotation(*choices, **more):
    return {"result": [{"type": "choices", "value": {"choices": list(choices)}}], **more}


def test_label_studio_tasks_lead_to_the_images(export, project, photos):
    tasks = json.loads((export("studio", "label-studio") / "tasks.json").read_text())
    for task, answer in zip(tasks, project.answers(), strict=True):
        (path,) = parse_qs(urlsplit(task["data"]["image"]).query, errors="surrogateescape")["d"]
        assert photos.parent / path == Path(answer.image)
        (given,) = task["annotations" if answer.by == "person" else "predictions"]
        assert given["result"][0]["value"]["choices"] == [answer.label]
    assert project.label(export("mine.json", "label-studio")) is None


def test_only_annotations_come_back_from_label_studio(export, ratta, project):
    def label():
        path.write_text(json.dumps([task | {"id": 100 + at} for at, task in enumerate(tasks)]))
        return ratta("project", "label", project.path, path)

    path = export("tasks.json", "label-studio")
    known = by_person(project)
    tasks = [task for task in json.loads(path.read_text()) if task["predictions"]]
    ids = [task["data"]["ratta_id"] for task in tasks]
    tasks[0]["annotations"] = [annotation("blue", was_cancelled=True)]
    tasks[1]["annotations"] = [annotation("blue"), annotation(FORMULA)]
    tasks[2]["annotations"] = [annotation("pink")]
    tasks[2]["data"] = {"photo": tasks[2]["data"]["image"]}
    refusal = label().err
    assert "task 101 gives" in refusal and "task 102: 'pink'" in refusal
    tasks[1]["annotations"][1]["ground_truth"] = True
    tasks[2]["annotations"] = [annotation(ACCENTED), annotation(ACCENTED)]
    assert "4 tasks" in label().err
    assert by_person(project) == known | {ids[1]: FORMULA, ids[2]: ACCENTED}
    for broken in ("blue", [None], [{"result": [{"type": "choices", "value": {"choices": "blue"}}]}]):
        tasks[3]["annotations"] = broken
        assert "task 103 is not as Label Studio exports it" in label().err


def test_label_studios_csv_comes_back(project, tmp_path):
    with (tmp_path / "export.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["annotation_id", "annotator", "choice", "id", "image"],
                [1, 1, "blue", 1, "/data/upload/3/0a1b2c3d-001.png"],
                [2, 1, "none of these", 2, "/data/local-files/?d=photos/may/%3Dcmd%20%231%20100%25%2B.png"],
            ]
        )
    project.label(tmp_path / "export.csv")
    labels = {Path(each.image).name: each.label for each in project.answers() if each.by == "person"}
    assert (labels["001.png"], labels[ODD_FILES[0]]) == ("blue", "none of these")
