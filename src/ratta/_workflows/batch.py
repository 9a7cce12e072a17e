"""Classifying files and folders into the outputs that a user asked for."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ratta._base import limits
from ratta._base.errors import RattaError, UsageError
from ratta._base.files import check_outputs
from ratta._base.prediction import Prediction
from ratta._base.work import counted, log, progress
from ratta._classifier.classifier import Classifier
from ratta._classifier.speeds import EXACT
from ratta._inputs.files.folders import ImageFiles, PathInput
from ratta._inputs.files.splitting import WHOLE_FILES, Splitter, Splitting
from ratta._inputs.images.rendering import Rendering
from ratta._outputs.formats import Layout, format_of, prediction_writer
from ratta._outputs.reports.evidence import write_report
from ratta._outputs.sorting import Sorter
from ratta._outputs.suffixes import PAGES, check_suffix
from ratta._setup.setup import Setup
from ratta._workflows.heat_maps import HeatFolder, HeatMaps


@dataclass(frozen=True)
class Outputs:
    file: Path | None = None
    format: str | None = None
    top_k: int | None = None
    report: Path | None = None
    sort_into: Path | None = None
    link: bool = False
    heatmaps: Path | None = None

    @property
    def kind(self) -> str:
        return format_of(self.file, self.format)


class Batch:
    """Building one checks the call, so that a mistake shows before the model loads."""

    def __init__(
        self,
        inputs: Sequence[PathInput],
        setup: Setup,
        outputs: Outputs,
        also_read: Sequence[PathInput] = (),
        splitting: Splitting = WHOLE_FILES,
    ) -> None:
        if outputs.link and not outputs.sort_into:
            raise UsageError("--link needs --sort-into")
        self._outputs = outputs
        self._sorter = None
        not_inputs = list(setup.input_folders())
        if outputs.sort_into:
            _check_apart(outputs.sort_into, not_inputs)
            self._sorter = Sorter(outputs.sort_into, setup.tree.nodes, outputs.link)
            not_inputs += [outputs.sort_into, *self._sorter.folders.values()]
        if outputs.heatmaps:
            not_inputs.append(outputs.heatmaps)
        self._files = ImageFiles(inputs, exclude=not_inputs, kinds=splitting.kinds)
        if not len(self._files):
            raise UsageError(f"found no images in {', '.join(map(str, inputs))}")
        boxes = [splitting.boxes] if splitting.boxes else []
        check_outputs([outputs.file, outputs.report], also_read, boxes, setup.input_files(), self._files)
        check_suffix(outputs.report, PAGES)
        self._kind = outputs.kind
        self._heat_folder = outputs.heatmaps and HeatFolder(outputs.heatmaps, self._files)
        self._splitter = Splitter(splitting, self._files, setup.rendering)
        self._gives_parts = splitting.gives_parts
        if outputs.report and not boxes:  # Most of a camera trap's photos have no box.
            limits.REPORT_IMAGES.check(len(self._files), f"a report of {len(self._files):,} images")

    def run(self, classifier: Classifier, speed: str = EXACT) -> int:
        """Return how many inputs failed."""
        outputs = self._outputs
        rendering = classifier.setup.rendering
        is_steady = speed == EXACT and not self._gives_parts  # Or the time left could not be told.
        total = 0
        reported: list[Prediction] = []
        failed = 0
        unfamiliar = 0
        notes = Counter[str]()
        top_k = outputs.top_k or (1 if self._kind == "table" else classifier.choices.top_k)
        layout = Layout(classifier.classes, top_k, self._gives_parts, self._extra_columns(classifier))
        heat = HeatMaps(classifier) if self._heat_folder else None
        with (
            prediction_writer(outputs.file, self._kind, layout) as write,
            self._sorter or nullcontext(),
            progress("Classifying", len(self._files) if is_steady else None) as bar,
        ):
            for prediction in classifier.predict_parts(self._files, self._splitter, speed):
                if not outputs.file and sys.stdout.isatty():
                    bar.clear()
                write(prediction)
                if heat and self._heat_folder and (jpeg := heat.picture(prediction)):
                    self._heat_folder.write(prediction, jpeg)
                notes.update(prediction.notes[len(classifier.notes) :])
                failed += not self._finish(prediction, rendering)
                unfamiliar += bool(prediction.unfamiliar)
                total += 1
                if outputs.report and len(reported) < limits.REPORT_IMAGES.value:
                    reported.append(prediction)
                bar.update()
            if 0 < failed == total and any(
                path and path.is_file() for path in (outputs.file, outputs.report)
            ):
                raise RattaError("no image could be classified, so the earlier output was kept")
        for note, count in notes.items():
            log.info("%s of %s: %s", f"{count:,}", counted(total, "image"), note)
        if unfamiliar:
            log.info(
                "%s of %s: unlike the archive, so not to be relied on.",
                f"{unfamiliar:,}",
                counted(total, "answer"),
            )
        if outputs.report:
            write_report(
                outputs.report,
                reported,
                classifier.setup.thumbnails,
                classifier.facts(),
                classifier.notes,
                rendering,
                heat.picture if heat else None,
            )
            log.info("Wrote the report to %s.", outputs.report)
            if len(reported) < total:
                log.warning(
                    "It shows the first answers only: all would be %s.", limits.REPORT_IMAGES.refusal()
                )
        if failed and total > 1:
            log.warning("%s of %s failed.", f"{failed:,}", counted(total, "image"))
        return failed + len(self._files.unreadable_folders)

    def _extra_columns(self, classifier: Classifier) -> tuple[str, ...]:
        wanted = {
            "category": self._splitter.splitting.boxes,
            "flagged": classifier.threshold,
            "best_label": classifier.setup.tree.has_groups,
            "best_score": classifier.setup.tree.has_groups,
        }
        return tuple(name for name, applies in wanted.items() if applies)

    def _finish(self, prediction: Prediction, rendering: Rendering) -> bool:
        if prediction.error is not None:
            log.warning("%s: %s", prediction.image, prediction.error)
            return False
        if self._sorter:
            if (
                prediction.labels and prediction.label
            ):  # An image has one folder: that of its likeliest class.
                held = (each.label for each in prediction.top if each.label in prediction.labels)
                prediction = replace(prediction, label=next(held, prediction.labels[0]))
            try:
                self._sorter.place_answer(prediction, rendering)
            except RattaError as error:
                log.warning("%s", error)
                return False
        return True


def _check_apart(sort_into: Path, inputs: Sequence[Path]) -> None:
    """Among a person's examples, the model's answers could never be told from their labels again."""
    for folder in inputs:
        if sort_into.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"{folder} is an input, so nothing will be sorted into it")
