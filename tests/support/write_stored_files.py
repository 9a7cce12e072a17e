"""Write the stored files of a new release: python tests/support/write_stored_files.py RELEASE

A folder that exists is refused, since writing it again would bless whatever the code does now.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from places import DATA

from ratta import Classifier, Index, Project

CLASSES = ("red", "pink", "green", "blue")
COUNTS = ("images", "labelled", "taught", "audited", "skipped", "missing")


def truth(image):
    colour = Path(image).name.split("-")[0]
    return {"pink": "red", "black": "none of these"}.get(colour, colour)


def worked_on(photos, model):
    index = Index.open(photos / ".labels.index", create=True, model=model, backend="torch")
    index.add(photos)
    project = Project.create(photos / "labels.ratta", CLASSES, index, who="first")
    project.label({photos / f"{name}-{at}.jpg": name for name in CLASSES for at in (0, 1)})
    project.label({photos / "black-0.jpg": "none of these"})
    project.undo()
    project.redo()
    project.label({photos / "green-2.jpg": "red"})
    project.undo()
    project.skip(photos / "black-1.jpg")
    project.merge_classes("pink", into="red")
    project.move_classes(["green", "blue"], into="cool")
    project.label({photos / "blue-2.jpg": "cool"})
    drawn = [each for each in project.next(8, audit=True) if Path(each.image).name != "green-2.jpg"]
    project.label({each.id: truth(each.image) for each in drawn[:5]})
    project.goal(accuracy=90)
    return project


def expected_of(project, classifier):
    status = project.status()
    answers = {each: classifier.predict(each) for each in DATA.glob("released/pictures/labelled/*/*-00.png")}
    return {
        "classes": project.classes,
        "labels": {Path(each.image).name: each.label for each in project.answers() if each.by == "person"},
        "status": {key: getattr(status, key) for key in COUNTS},
        "waiting": sorted(project.ledger.state().waiting),
        "changes": [[each.id, each.time, each.who, each.summary, each.undone] for each in project.changes()],
        "history": [
            [each.change, each.who, Path(each.image).name, each.action, each.label, each.purpose, each.undone]
            for each in project.history()
        ],
        "classifier": {
            f"{path.parent.name}/{path.name}": [each.label, round(each.score, 5)]
            for path, each in sorted(answers.items())
        },
    }


if __name__ == "__main__":
    target = DATA / sys.argv[1]
    target.mkdir()
    # The files record paths, so they are made in a folder that says nothing of its machine.
    with tempfile.TemporaryDirectory(prefix="ratta-sample-") as folder:
        model = shutil.copytree(DATA / "released/model", Path(folder, "model"))
        only_photos = shutil.ignore_patterns("*labels*")
        photos = shutil.copytree(DATA / "0.2.0/photos", Path(folder, "photos"), ignore=only_photos)
        project = worked_on(photos, model)
        project.classifier().save(target / "project.classifier")
        classifier = Classifier.load(target / "project.classifier", model=model, backend="torch")
        lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in expected_of(project, classifier).items())
        (target / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        shutil.copytree(photos, target / "photos")
