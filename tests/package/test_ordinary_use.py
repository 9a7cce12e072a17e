"""A seeded user does ordinary things in any order, through the public API and the command line.

After each step, every label is the last one that the user gave to that picture, no guess has become a
label, and nothing has changed outside the project's own files. `SEEDS=0-199` runs more of the long walks.
"""

import csv
import io
import json
import os
import random
import shutil
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pytest
import tiny
from PIL import Image, PngImagePlugin
from places import DATA

from ratta import Index, Project, UsageError

MODEL = DATA / "released/model"
OLD = json.loads((DATA / "0.2.0/expected.json").read_text())
NONE = "none of these"
FIRST_SEED, LAST_SEED = map(int, os.environ.get("SEEDS", "2-5").split("-"))


@dataclass
class Edit:
    """What the user meant by one change. A class is known by its first name, and a picture by a number."""

    id: int
    labels: dict = field(default_factory=dict)
    """None takes a label away."""
    names: dict = field(default_factory=dict)
    heirs: dict = field(default_factory=dict)
    """None removes a class."""
    undo_id: int | None = None
    sheet: Path | None = None
    """The corrected export that it came from."""


def outcome(edits):
    """Return the name of each class that is left, and the name of each picture's label."""
    standing = [each for each in edits if each.undo_id is None]
    names = {key: name for each in standing for key, name in each.names.items()}
    heirs = {key: heir for each in standing for key, heir in each.heirs.items()}
    given = {}
    for each in standing:
        given |= {picture: key for picture, key in each.labels.items() if key is None or key in names}
    labels = {}
    for picture, key in given.items():
        while key in heirs:
            key = heirs[key]
        if key is not None:
            labels[picture] = names[key]
    return {key: name for key, name in names.items() if key not in heirs}, labels


def retagged(content, text):
    """Change the tags of a JPEG or a PNG, and not its picture."""
    if content.startswith(b"\xff\xd8"):
        return content[:2] + b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text.encode() + content[2:]
    tags, file = PngImagePlugin.PngInfo(), io.BytesIO()
    tags.add_text("Comment", text)
    Image.open(io.BytesIO(content)).save(file, "PNG", pnginfo=tags)
    return file.getvalue()


class User:
    def __init__(self, seed, root, ratta):
        self.dice = random.Random(seed)
        self.root = root
        self.ratta = ratta
        self.numbers = count(1000)
        self.folder = root / "photos"
        self.files = {}
        """The picture in each file of the folder, by the file's name."""
        self.diary = []
        self.bin = []
        self.exports = []
        self.backups = []
        self.elsewhere = {}
        """The bytes of files that no step may change: the folders that were copied from."""
        (root / "out").mkdir()
        if seed % 2:
            self.begin_with_a_released_project()
        else:
            self.begin()
        self.reopen()

    def begin(self):
        self.folder.mkdir()
        for _ in range(12):
            self.add_file()
        index = Index.open(self.index, create=True, model=MODEL)
        index.add(self.folder)
        Project.create(self.file, list(tiny.COLOURS), index)
        self.edits = [Edit(1, names={name: name for name in (*tiny.COLOURS, NONE)})]

    def begin_with_a_released_project(self):
        shutil.copytree(DATA / "0.2.0/photos", self.folder)
        self.files = {path.name: at for at, path in enumerate(sorted(self.folder.glob("*.jpg")))}
        labels = {self.files[name]: label for name, label in OLD["labels"].items()}
        self.edits = [Edit(1, labels, {name: name for name in (*OLD["classes"], NONE)})]
        if self.dice.random() < 0.5:
            self.diary.append("retag before the upgrade")
            self.retag()
        self.sync()

    @property
    def file(self):
        return self.folder / "labels.ratta"

    @property
    def index(self):
        return self.folder / ".labels.index"

    def run(self, *arguments, may_refuse=False):
        run = self.ratta(*arguments)
        self.diary.append(f"    {' '.join(map(str, arguments))}: {run.out}{run.err}".strip("\n"))
        assert run.code in (0, 2 * may_refuse), run.err

    def some(self, things, most=3):
        return self.dice.sample(sorted(things), min(len(things), self.dice.randint(1, most)))

    def output(self, suffix):
        return self.root / "out" / f"{next(self.numbers)}{suffix}"

    def classes(self):
        return {key: name for key, name in outcome(self.edits)[0].items() if key != NONE}

    def any_label(self):
        return self.dice.choice(sorted(outcome(self.edits)[0].items()))

    def picture_at(self, image):
        return self.files[Path(image).relative_to(self.folder).as_posix()]

    def note(self, change, labels=None, **others):
        """Record a change. A label that a picture had already is no part of it."""
        names, held = outcome(self.edits)
        new = {picture: key for picture, key in (labels or {}).items() if names.get(key) != held.get(picture)}
        assert change or not (new or others)
        if change:
            self.edits.append(Edit(change.id, new, **others))

    def last_change(self, before):
        return next(iter(self.project.changes()[before:][::-1]), None)

    # Labels

    def label(self):
        key, name = self.any_label()
        names = self.some(self.files)
        if self.dice.random() < 0.5:
            change = self.project.label({self.folder / each: name for each in names})
        else:
            sheet, before = self.output(".csv"), len(self.project.changes())
            sheet.write_text("image,label\n" + "".join(f"{self.folder / each},{name}\n" for each in names))
            self.run("project", "label", self.file, sheet)
            change = self.last_change(before)
        self.note(change, {self.files[each]: key for each in names})

    def answer(self):
        """Answer some of the questions, and leave the others open."""
        key, name = self.any_label()
        questions = self.project.next(3, audit=self.dice.random() < 0.4)[: self.dice.randint(1, 3)]
        change = self.project.label({each.id: name for each in questions})
        self.note(change, {self.picture_at(each.image): key for each in questions})

    def skip(self):
        self.note(self.project.skip([self.folder / each for each in self.some(self.files)]))

    def clear(self):
        names = self.some(self.files)
        change = self.project.clear([self.folder / each for each in names])
        self.note(change, dict.fromkeys(self.files[each] for each in names))

    def undo(self):
        """Undo or redo one of the latest changes. Only one that involves the classes may be refused."""
        if not self.edits[1:]:
            return
        edit = self.dice.choice(self.edits[1:][-4:])
        labels_before = outcome(self.edits)[1]
        try:
            change = self.project.undo(edit.undo_id or edit.id)
        except UsageError:
            assert any(each.names or each.heirs for each in self.edits[1:])
            return
        edit.undo_id = None if edit.undo_id else change.id
        if edit.undo_id and edit.names:
            assert outcome(self.edits)[1].keys() == labels_before.keys()

    def aim(self):
        if self.dice.random() < 0.6:
            self.run("project", "goal", self.file, "--accuracy", self.dice.choice([70, 95]))
        else:
            self.run("project", "release", self.file)

    def edit_classes(self):
        classes = self.classes()
        key, other = self.dice.sample(sorted(classes) * 2, 2)
        new = f"kind {next(self.numbers)}"
        choice = self.dice.choice(["add", "rename", "merge", "remove"])
        if choice == "rename":
            self.note(self.project.rename_class(classes[key], new), names={key: new})
        elif choice == "add" or key == other or len(classes) < 3:
            self.note(self.project.add_class(new), names={new: new})
        elif choice == "merge":
            self.note(self.project.merge_classes(classes[key], into=classes[other]), heirs={key: other})
        else:
            self.note(self.project.remove_class(classes[key]), heirs={key: None})

    # Exports

    def export(self):
        kind = self.dice.choice([".csv", ".jsonl", ".xlsx", "folders", "unmarked folders", "classify"])
        output = self.output(kind if kind.startswith(".") else ".csv" if kind == "classify" else "")
        if kind == "classify":
            self.run("classify", self.folder, "--project", self.file, "--model", MODEL, "-o", output)
        else:
            self.run("project", "export", self.file, "-o", output, *["--format", "folders"] * ("f" in kind))
        if kind == "unmarked folders":
            (output / "ratta-labels.csv").unlink()
        self.exports.append(output)

    def import_unedited(self):
        """An export holds nothing new, however old it is, if its corrections stand or it has none."""
        if not self.exports:
            self.export()
        corrected = [each.sheet for each in self.edits if each.sheet and each.undo_id is None]
        self.run("project", "label", self.file, self.dice.choice(self.exports + corrected), may_refuse=True)

    def correct_a_sheet(self):
        """Export, go on working, and then bring the sheet back with one row corrected."""
        sheet = self.output(".csv")
        self.run("project", "export", self.file, "-o", sheet)
        then = outcome(self.edits)[1]
        self.dice.choice([self.label, self.clear, self.answer])()
        with sheet.open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        row = self.dice.choice(rows)
        picture = self.picture_at(row["image"])
        key, name = self.any_label()
        if name in (row["label"], row.get("model_label")):
            return
        row["label"] = name
        with sheet.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(row))
            writer.writeheader()
            writer.writerows(rows)
        before = len(self.project.changes())
        is_conflict = outcome(self.edits)[1].get(picture) != then.get(picture)
        self.run("project", "label", self.file, sheet, may_refuse=is_conflict)
        change = self.last_change(before)
        if change or not is_conflict:
            self.note(change, {picture: key})
        if change:
            self.edits[-1].sheet = sheet

    # Files

    def change_files(self):
        steps = [self.add_file, self.retag, self.retag, self.move_file, self.copy_file]
        steps += [self.delete_file, self.restore_file, self.edit_picture]
        for step in self.dice.choices(steps, k=self.dice.randint(1, 4)):
            self.diary.append(f"  {step.__name__}")
            step()
        if self.dice.random() < 0.2:
            self.diary.append("  delete the index")
            shutil.rmtree(self.index)
            self.sync()
            self.reopen()
        else:
            self.sync()

    def put(self, picture, content, suffix):
        name = f"{self.dice.choice(['', 'north/'])}{next(self.numbers)}{suffix}"
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)
        self.files[name] = picture
        return name

    def take(self):
        (name,) = self.some(self.files, 1)
        return name, (self.files[name], (self.folder / name).read_bytes(), Path(name).suffix)

    def add_file(self):
        self.paint(self.put(None, b"", self.dice.choice([".jpg", ".png"])))

    def edit_picture(self):
        name, old = self.take()
        self.bin.append(old)
        self.paint(name)

    def paint(self, name):
        self.files[name] = next(self.numbers)
        tiny.picture(self.dice.choice(list(tiny.COLOURS)), self.files[name]).save(self.folder / name)

    def retag(self):
        for name in self.some(self.files, 8):
            path = self.folder / name
            path.write_bytes(retagged(path.read_bytes(), f"tag {next(self.numbers)}"))

    def copy_file(self):
        self.put(*self.take()[1])

    def move_file(self):
        self.delete_file()
        self.restore_file()

    def delete_file(self):
        if len(self.files) > 6:
            name, file = self.take()
            self.bin.append(file)
            (self.folder / name).unlink()
            del self.files[name]

    def restore_file(self):
        if self.bin:
            self.put(*self.bin.pop())

    def sync(self):
        """Do what `ratta review FOLDER` does as it starts."""
        self.run("index", "add", self.index, self.folder, "--model", MODEL)

    # The folder and the project's file

    def move_folder(self):
        self.folder = self.folder.rename(self.root / f"moved {next(self.numbers)}")
        self.reopen()
        self.sync()

    def copy_folder(self):
        original = self.folder
        self.folder = shutil.copytree(original, self.root / f"copy {next(self.numbers)}")
        self.elsewhere[original] = contents(original)
        self.reopen()
        if self.dice.random() < 0.5:
            self.sync()
        self.run("project", "export", self.file, "-o", self.folder, "--format", "xmp")

    def back_up(self):
        if self.backups and self.dice.random() < 0.5:
            content, edits, exports = self.dice.choice(self.backups)
            self.file.write_bytes(content)
            # A later export holds labels that the backup lacks, so bringing it back would restore them.
            self.edits, self.exports = deepcopy(edits), list(exports)
        else:
            self.backups.append((self.file.read_bytes(), deepcopy(self.edits), list(self.exports)))

    def reopen(self):
        self.project = Project.open(self.file, model=MODEL)

    def step(self):
        steps = [*[self.label, self.answer, self.undo, self.change_files] * 3, self.skip, self.clear]
        steps += [*[self.edit_classes, self.import_unedited, self.back_up] * 2, self.export, self.aim]
        steps += [self.correct_a_sheet, self.move_folder, self.copy_folder, self.reopen]
        step = self.dice.choice(steps)
        self.diary.append(step.__name__)
        photos = {name: (self.folder / name).read_bytes() for name in self.files}
        step()
        if step != self.change_files:
            assert photos == {name: (self.folder / name).read_bytes() for name in self.files}

    def check(self):
        labels = outcome(self.edits)[1]
        self.project.export(self.root / "out/now.jsonl")
        rows = [json.loads(line) for line in (self.root / "out/now.jsonl").read_text().splitlines()]
        found = [(row["image"], row["label"] if row["by"] == "person" else None) for row in rows]
        wanted = {(str(self.folder / name), labels.get(picture)) for name, picture in self.files.items()}
        assert (set(found) - wanted, wanted - set(found), len(found)) == (set(), set(), len(wanted))
        assert sorted(self.project.classes) == sorted(self.classes().values())
        assert self.project.status().labelled == len(labels.keys() & set(self.files.values()))
        assert self.elsewhere == {folder: contents(folder) for folder in self.elsewhere}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def walk(seed, steps, root, ratta):
    user = User(seed, root, ratta)
    try:
        user.check()
        for _ in range(steps):
            user.step()
            user.check()
    finally:
        print(*user.diary, sep="\n")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_short_walk(seed, tmp_path, ratta):
    walk(seed, 15, tmp_path, ratta)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_a_long_walk(seed, tmp_path, ratta):
    walk(seed, 60, tmp_path, ratta)
