"""The public `Project`: its ledger, its index, and the model that the two give."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection
from threading import RLock
from typing import TYPE_CHECKING

from ratta._base.errors import RattaError, UsageError
from ratta._base.samples import Sample
from ratta._base.work import log
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index, opened
from ratta._index.view import IndexView, open_view
from ratta._inputs.classes.prompts import check_templates
from ratta._inputs.classes.reader import Classes, ClassesInput, read_classes
from ratta._inputs.files.folders import PathInput
from ratta._inputs.settings import DEFAULT_TEMPLATE
from ratta._ledger import class_edits
from ratta._ledger.changes import Change
from ratta._ledger.history import LabelRecord
from ratta._ledger.ledger import Ledger, store_edit
from ratta._ledger.project_file import ProjectFile, check_new
from ratta._ledger.rounds import Goal
from ratta._ledger.settings import (
    ProjectSettings,
    find_index,
    index_places,
    project_key,
    read_settings,
    write_settings,
)
from ratta._ledger.state import FIND, VERIFY, Label, State, class_list
from ratta._project import text_weights
from ratta._project.answers import ImageAnswer
from ratta._project.asking import Asker
from ratta._project.exports import formats
from ratta._project.exports.export import Export, Exported
from ratta._project.following import follow
from ratta._project.goals import read_goal
from ratta._project.grading import checked_level
from ratta._project.images import find_samples
from ratta._project.imports.plan import ImportOptions, Side, plan_import
from ratta._project.questions import Question, finding_questions
from ratta._project.snapshot import Snapshot
from ratta._project.snapshots import Snapshots
from ratta._project.status import USUAL_MARGIN, Progress, Status, progress_towards, status_of
from ratta._project.threshold import SETTING, OperatingPoint, set_threshold, stored_point

if TYPE_CHECKING:
    from ratta._classifier.classifier import Classifier


class Project:
    """One file of classes and labels for the images of an index. Get one from `create` or `open`.

    An image is given by its path or its id, and a part of a file as `path#fragment`. Each change is on the
    disk when its call returns.
    """

    refresh_seconds = 0.0
    """How long a version of the index is kept without looking for a newer one, which needs a new survey."""

    def __init__(
        self, path: PathInput, runtime: Runtime, model: PathInput | None = None, who: str | None = None
    ) -> None:
        """`model` says where the model's folder has moved. The index is opened when it is first needed."""
        self._file = ProjectFile.open(Path(path).expanduser())
        self.path = self._file.path.resolve()
        self.ledger = Ledger(self._file)
        with self._file.reading() as connection:
            self._settings = read_settings(connection)
        self.templates = self._settings.templates
        self._asker = Asker(self.ledger, self.snapshot)
        self._snapshots = Snapshots(self.ledger, self._settings, self._asker, self.images, lambda: self.index)
        self._who = who
        self._runtime = runtime
        self._model_place = model
        self._index_lock = RLock()
        self._index: Index | None = None
        self._view: IndexView | None = None
        self._looked_at = 0.0
        self._alias_serial: int | None = None

    @classmethod
    def create(
        cls,
        path: PathInput,
        classes: ClassesInput | Classes,
        index: Index | PathInput,
        *,
        several: bool = False,
        template: str | Sequence[str] = DEFAULT_TEMPLATE,
        who: str | None = None,
    ) -> "Project":
        """Make a project. An existing file is refused. `who` is recorded, in place of the login name.

        With `several`, an image may have any number of the classes.
        """
        classes = classes if isinstance(classes, Classes) else read_classes(classes)
        index = opened(index, Runtime())
        path = Path(path).expanduser()
        check_new(path)
        settings = ProjectSettings.new(check_templates(template), index_places(index.path, path))
        edit = class_edits.first(classes, several)
        class_edits.check(State(), edit)
        classes = class_list(tuple(edit.classes))
        names = text_weights.embed(index, classes, settings.templates)

        def fill(connection: Connection) -> None:
            write_settings(connection, **asdict(settings))
            store_edit(connection, State(), edit, who)
            text_weights.write(connection, text_weights.key_of(index, classes, settings.templates), names)

        ProjectFile.create(path, fill)
        project = cls(path, index.runtime, index.model_place, who)
        project._index = index  # Its model is loaded already.
        return project

    @classmethod
    def open(
        cls,
        path: PathInput,
        *,
        who: str | None = None,
        model: PathInput | None = None,
        device: str | None = None,
        backend: str | None = None,
    ) -> "Project":
        """`model` says where the model's folder has moved."""
        return cls(path, Runtime(device, backend), model, who)

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"

    @cached_property
    def key(self) -> str:
        """It tells this project from any other, and from a copy, wherever it is moved."""
        return project_key(self._file)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.ledger.state().class_list().names

    def goal(
        self,
        *,
        accuracy: float | None = None,
        recall: Mapping[str, float] | None = None,
        level: int | None = None,
    ) -> Progress:
        """Say when the archive is finished, in percent, in place of any earlier goal. The usual one is 95.

        `accuracy` is the share of all labels that must be right, and `recall` that of a class to be found.
        Both are judged at a `level` of the tree of classes, from 1 at the top, or else at its leaves.
        """
        goal = read_goal(self.ledger.state(), accuracy, recall, level)
        self._asker.set_goal(goal)
        return progress_towards(self.snapshot(), goal)

    def forecast(
        self,
        *,
        accuracy: float | None = None,
        recall: Mapping[str, float] | None = None,
        level: int | None = None,
    ) -> Progress:
        """Return what a goal would cost, without setting it."""
        return progress_towards(self.snapshot(), read_goal(self.ledger.state(), accuracy, recall, level))

    def clear_goal(self) -> None:
        self._asker.set_goal(Goal(None, {}))

    def next(self, count: int = 10, *, audit: bool = False, find: str | None = None) -> list[Question]:
        """Return up to `count` images that bring the goal nearest, or with no goal, that teach most.

        With `audit` they are random ones, to measure accuracy, and with `find` the likeliest of that class.
        """
        if audit and find is not None:
            raise UsageError("an audit is drawn at random, so it cannot find a class")
        questions = self.audit_questions(count) if audit else self.questions(count, find=find)
        if purposes := {each.id: each.purpose for each in questions if each.purpose in (VERIFY, FIND)}:
            with suppress(RattaError):  # A project on a read-only disk takes no answers either.
                self.ledger.remember_purposes(purposes)
        return questions

    def release(self) -> int:
        """Free the images that an audit has drawn and nobody has answered. Return how many there were."""
        return self._asker.release()

    def label(
        self,
        labels: Mapping[str, str | Iterable[str]] | Mapping[Path, str | Iterable[str]] | PathInput,
        *,
        confirm: bool = False,
        prefer: Side | None = None,
        image_column: str | None = None,
        label_column: str | None = None,
    ) -> Change | None:
        """Store all of them or none: images with class names, a label file, or class folders.

        "none of these" is a label too. Return None if every image had its label already.
        Of an edited export only the edits are stored, and `prefer` ("file" or "project") settles conflicts.
        `confirm` says that you have checked the model's own answers in it.
        """
        if not isinstance(labels, Mapping):
            options = ImportOptions(confirm, image_column, label_column)
            return plan_import(self.ledger, self.index, self.images(), labels, options).store(
                prefer, self._who
            )
        state = self.ledger.state()
        given: dict[Sample, Label] = {}
        for sample, name in zip(self.samples(labels), labels.values(), strict=True):
            label = state.label_named(name)
            if given.setdefault(sample, label) != label:
                raise UsageError(f"{sample.source} is given two different labels")
        return self.ledger.label(given, self._who)

    def skip(self, images: PathInput | Iterable[PathInput]) -> Change | None:
        """Do not ask about these again."""
        return self.ledger.skip(self._samples(images), self._who)

    def clear(self, images: PathInput | Iterable[PathInput]) -> Change | None:
        """Take away their labels, or their skips."""
        return self.ledger.clear(self._samples(images), self._who)

    def undo(self, change: int | None = None) -> Change:
        """Take back the latest change that stands, or the one with this id."""
        return self.ledger.undo(change, self._who)

    def redo(self) -> Change:
        """Bring back the change that was undone last."""
        return self.ledger.redo(self._who)

    def status(
        self, *, margin: float = USUAL_MARGIN, level: int | None = None, by: str | None = None
    ) -> Status:
        """`margin` is how near its estimate both bounds of the accuracy should be, in points.

        `level` is that of the tree of classes, and with `by="site"` each site gets its own figures.
        """
        return status_of(self.snapshot(), margin, level, by)

    def answers(self, *, scores: bool = False, level: int | None = None) -> Iterator[ImageAnswer]:
        """Give each image a person's label, or else the model's. With `scores`, every class's too."""
        return self.snapshot().answers(scores, level)

    def export(
        self, output: PathInput, format: str | None = None, *, scores: bool = False, level: int | None = None
    ) -> Exported:
        """Write every image's label. Without a `format`, the suffix of `output` chooses it."""
        output = Path(output).expanduser()
        kind = formats.format_of(output, format, scores)
        if kind == "classifier" and level is not None:
            raise UsageError("a classifier holds the whole tree of classes, so it takes no level")
        checked_level(self.ledger.state(), level)
        export = Export(
            self.snapshot(), self.ledger, output, tuple(self.files()), self.index.path, scores, level
        )
        if kind != "classifier":
            return formats.write(export, kind)
        export.check_files(output)
        from ratta._base.files import check_outputs
        from ratta._classifier.choices import Choices
        from ratta._classifier.compiled import compile_classifier
        from ratta._inputs.settings import Settings
        from ratta._project.setup import ProjectSetup

        setup = ProjectSetup(self)
        check_outputs([output], setup.input_files())
        compile_classifier(setup, ("ratta-plus", "ratta"), Settings(), Choices(), output)
        return Exported(kind, images=0, failed=0)

    def classifier(self, *, top_k: int = 5, min_score: float = 0) -> "Classifier":
        """Return a classifier for new images, with the classes and labels as they are now."""
        from ratta._classifier.classifier import Classifier
        from ratta._project.setup import ProjectSetup

        return Classifier(ProjectSetup(self), top_k=top_k, min_score=min_score)

    def threshold(
        self, positive: str | Sequence[str] | None = None, recall: float = 95
    ) -> OperatingPoint | None:
        """Have classifiers flag `recall` percent of the classes `positive`. With none, return the last."""
        if positive is None:
            return stored_point(self.ledger, self.snapshot())
        return set_threshold(self.ledger, self.snapshot(), positive, recall)

    def clear_threshold(self) -> None:
        self.ledger.set_setting(SETTING, None)

    def changes(self) -> list[Change]:
        """Return every change, the oldest first."""
        return self.ledger.changes()

    def history(self) -> list[LabelRecord]:
        """Every label, skip and clearing that was ever stored, the oldest first."""
        return self.ledger.records()

    def add_class(self, name: str, *, prompt: str | None = None, descriptions: Sequence[str] = ()) -> Change:
        """Add a class. `prompt` is what the model reads in place of the name."""
        return self._edit(lambda _, new_id: class_edits.add(new_id, name, prompt, descriptions))

    def rename_class(self, name: str, new_name: str, *, prompt: str | None = None) -> Change:
        """The class keeps its labels and, unless another is given, its prompt."""
        return self._edit(lambda state, _: class_edits.rename(state, state.id_named(name), new_name, prompt))

    def describe_class(
        self, name: str, descriptions: Sequence[str] | None = None, *, prompt: str | None = None
    ) -> Change:
        """Replace a class's descriptions, its prompt, or both."""
        return self._edit(
            lambda state, _: class_edits.describe(state, state.id_named(name), descriptions, prompt)
        )

    def merge_classes(self, names: str | Sequence[str], *, into: str) -> Change:
        """The class `into` takes the others' labels, prompts and descriptions."""
        going = [names] if isinstance(names, str) else names
        return self._edit(
            lambda state, _: class_edits.merge(state, list(map(state.id_named, going)), state.id_named(into))
        )

    def move_classes(self, names: str | Sequence[str], *, into: str | None = None) -> Change:
        """Put classes or groups in a group, which is made if need be, or else at the top of the tree."""
        going = [names] if isinstance(names, str) else names
        return self._edit(
            lambda state, new_id: class_edits.move(state, list(map(state.id_named, going)), into, new_id)
        )

    def allow_several(self) -> Change:
        """Let an image have several classes from now on. The labels are kept."""
        return self._edit(lambda state, _: class_edits.allow_several(state))

    def remove_class(self, name: str) -> Change:
        """The class's images are unlabelled again. `undo` restores their labels."""
        return self._edit(lambda state, _: class_edits.remove(state, state.id_named(name)))

    @property
    def index(self) -> Index:
        with self._index_lock:
            if self._index is None:
                place = find_index(tuple(self.ledger.setting("index")), self.path)
                self._index = Index(place, self._runtime, self._model_place)
            return self._index

    def relink(self, index: Index | PathInput) -> None:
        """Use a moved or rebuilt index from now on. Its model may be another."""
        index = opened(index, Runtime())
        self._snapshots.embed_texts(index)
        with self._index_lock, self._file.writing() as connection:
            write_settings(connection, index=index_places(index.path, self.path))
            self._index = index
            self._view = None

    def images(self) -> IndexView:
        """Return a view of the newest version of the index."""
        with self._index_lock:
            if self._view is not None and time.monotonic() - self._looked_at < self.refresh_seconds:
                return self._view
            is_new = self._view is None or self._view.version != self.index.version()
            if is_new and self._view is not None:
                # A rebuilt index may have another model, which only opening it again shows.
                self._index = self._reopened()
            # A backup that was put back may know its images by older ids.
            if is_new or self.ledger.state().alias_serial != self._alias_serial:
                follow(self.index, self.ledger)
                self._alias_serial = self.ledger.state().alias_serial
            if is_new or self._view is None:
                self._view = open_view(self.index.store)
            self._looked_at = time.monotonic()
            return self._view

    def samples(self, images: Iterable[PathInput]) -> list[Sample]:
        """Return the sample of each image, given its id or its path."""
        view = self.images()
        return find_samples(self.index, view, images)

    def snapshot(self) -> Snapshot:
        """Return the project as it is now. This waits for the model, if the taught labels have changed."""
        return self._snapshots.present()

    def questions(
        self, count: int, snapshot: Snapshot | None = None, held: Sequence[str] = (), find: str | None = None
    ) -> list[Question]:
        """`held` are the ids of questions that are not yet answered, which come first."""
        _check_count(count)
        snapshot = snapshot or self.snapshot()
        if find is None:
            return self._asker.questions(snapshot, count, held)
        return finding_questions(snapshot, snapshot.state.id_named(find), count, held)

    def audit_questions(self, count: int, *, draws_more: bool = True) -> list[Question]:
        """Return the same ones until they are answered, skipped or released. Their labels will be audits."""
        _check_count(count)
        return self._asker.audit_questions(count, draws_more)

    def unanswered_audits(self) -> list[Question]:
        """Return the draws that the audit has passed over, such as the skipped ones."""
        return self._asker.passed_over()

    def embed_texts(self) -> None:
        """Embed the texts of changed classes now, so that later work need not load the model."""
        try:
            self._snapshots.embed_texts(self.index)
        except RattaError as error:
            log.warning("The change is stored, but the model could not yet read its texts: %s", error)

    def files(self) -> Iterator[Path]:
        """Give the files of the project and of its index, which no output may replace."""
        yield self.path
        yield from self.index.files()

    def _samples(self, images: PathInput | Iterable[PathInput]) -> list[Sample]:
        return self.samples([images] if isinstance(images, str | os.PathLike) else images)

    def _edit(self, make: Callable[[State, int], class_edits.Edit]) -> Change:
        change = self.ledger.edit_classes(make, who=self._who)
        self.embed_texts()
        return change

    def _reopened(self) -> Index:
        again = Index(self.index.path, self.index.runtime)
        return self.index if again.identity == self.index.identity else again


def _check_count(count: int) -> None:
    if count < 1:
        raise UsageError(f"the number of images must be at least 1, not {count}")
