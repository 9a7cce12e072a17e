"""A project as the makings of a classifier for new images."""

from collections.abc import Iterator
from functools import cached_property

from ratta._base.work import log
from ratta._classifier.choices import Choices
from ratta._classifier.classifier import Classifier
from ratta._inputs.files.folders import PathInput
from ratta._model.examples import Examples
from ratta._project.images import labelled
from ratta._project.project import Project
from ratta._project.status import index_notes
from ratta._setup.setup import Named, NamedSetup, Setup


class ProjectSetup(NamedSetup):
    """It has the classes and labels as they were when it was made."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._state = project.ledger.state()
        named = Named(index=project.index, template=project.templates, runtime=project.index.runtime)
        super().__init__(named, self._state.class_list())

    @cached_property
    def examples(self) -> Examples:
        state = self._state
        images = self.view
        for note in index_notes(state, images):
            log.info("%s", note)
        rows, outputs = labelled(images, state.taught, state.outputs)
        # An image that the index lacks has no vector to teach with, but it keeps its label.
        absent = {key: class_id for key, class_id in state.taught.items() if key not in images.rows}
        kept = {key: state.outputs[class_id] for key, class_id in {**absent, **state.audited}.items()}
        samples = tuple(images.samples(rows.tolist()))
        return Examples(samples, outputs, images.embeddings(rows), audited=kept, alone=True)

    def input_files(self) -> Iterator[PathInput]:
        yield self._project.path
        yield from super().input_files()

    def refreshed(self) -> Setup | None:
        """Take in the project's new labels and classes too."""
        if self._project.ledger.state().revision != self._state.revision:
            return ProjectSetup(self._project)
        return super().refreshed()


def ProjectClassifier(project: Project, choices: Choices) -> Classifier:  # SHIM
    return Classifier(ProjectSetup(project), **vars(choices))
