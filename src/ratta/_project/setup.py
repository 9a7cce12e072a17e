"""A project as the makings of a classifier for new images."""

from collections.abc import Iterator
from functools import cached_property

from ratta._core.threshold import Threshold
from ratta._index.view import IndexView
from ratta._inputs.files.folders import PathInput
from ratta._ledger.rounds import read_audits
from ratta._model.examples import Examples
from ratta._project.grading import labelled
from ratta._project.project import Project
from ratta._project.snapshot import positions_of
from ratta._project.status import index_notes
from ratta._project.threshold import SETTING, as_threshold, choose
from ratta._setup.setup import NamedParts, NamedSetup, Setup


class ProjectSetup(NamedSetup):
    """It has the classes and labels as they were when it was made."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.view: IndexView = project.images()
        with project.ledger.reading() as (connection, state):
            self._state = state
            self._teaching = read_audits(connection, state, None).teaching(state)
        self._asked = project.ledger.setting(SETTING)
        named = NamedParts(index=project.index, template=project.templates, runtime=project.index.runtime)
        super().__init__(named, state.class_list())

    @cached_property
    def examples(self) -> Examples:
        state = self._state
        self.report(index_notes(state, self.view))
        rows, labels = labelled(self.view, self._teaching, state)
        samples = tuple(self.view.samples(rows.tolist()))
        # An image that the index lacks has no embedding to teach with, but it keeps its label.
        teaching = {sample.id for sample in samples}
        kept = {
            image_id: positions_of(label, state)
            for image_id, label in {**state.taught, **state.audited}.items()
            if image_id not in teaching
        }
        return Examples(samples, labels, self.view.embeddings(rows), kept, alone=True, several=state.several)

    @cached_property
    def threshold(self) -> Threshold | None:
        if not self._asked:
            return None
        snapshot = self._project.snapshot()
        if snapshot.state.output_ids != self._state.output_ids:
            return None  # The classes have just changed, and a server is about to reload.
        point = choose(snapshot, self._asked["positive"], self._asked["recall"])
        self.report([point.statement])
        return as_threshold(point, self.classes.names)

    def input_files(self) -> Iterator[PathInput]:
        yield self._project.path
        yield from super().input_files()

    def refreshed(self) -> Setup | None:
        """Take in the project's new labels, classes and threshold too."""
        project = self._project
        is_same = (
            project.ledger.state().revision == self._state.revision
            and project.ledger.setting(SETTING) == self._asked
            and project.images().version == self.view.version
        )
        return None if is_same else ProjectSetup(project)
