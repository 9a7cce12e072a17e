"""What every export of a project shares: its answers, and the work on the files of their images."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.files import check_outputs
from ratta._base.parts import WHOLE, split_name
from ratta._base.work import counted, log, progress
from ratta._index.provenance import Facts, Provenance
from ratta._inputs.classes.folder_names import NO_LABEL
from ratta._inputs.files.zips import file_on_disk
from ratta._inputs.images.rendering import Rendering
from ratta._ledger.ledger import Ledger
from ratta._ledger.state import Label
from ratta._outputs.copies import is_disk_fault
from ratta._project.answers import PERSON, ImageAnswer
from ratta._project.imports.merging import stamp_for
from ratta._project.imports.vocabulary import node_names
from ratta._project.snapshot import Snapshot

_MOST_FAULTS_NAMED = 20


class Exported(NamedTuple):
    format: str
    images: int
    """How many images' labels were written."""
    failed: int
    """How many images were left out. Each cause was logged."""


@dataclass(frozen=True, slots=True)
class SitedAnswer(ImageAnswer):
    """An answer with where and when its photo was taken."""

    facts: Facts = Facts(None, None, None)  # noqa: RUF009


_fields_of = attrgetter(*(each.name for each in fields(ImageAnswer)))


@dataclass
class Export:
    """One run of an export. The answers are streamed, so a writer may read them more than once."""

    snapshot: Snapshot
    ledger: Ledger
    output: Path
    inputs: tuple[Path, ...]
    """The files of the project and of its index."""
    index_place: Path | str
    scores: bool = False
    level: int | None = None
    _failed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        index = self.index_place
        if isinstance(index, Path) and self.output.resolve().is_relative_to(index.resolve()):
            raise UsageError(f"the index {index} is an input, so nothing will be written into it")

    def answers(self, every_copy: bool = True) -> Iterator[SitedAnswer]:
        """Yield an answer for each copy of each picture, or else for each picture."""
        facts = self.provenance.facts
        for row, plain in enumerate(self.snapshot.answers(self.scores, self.level)):
            answer = SitedAnswer(*_fields_of(plain), facts=facts(row))  # type: ignore[misc]
            yield answer
            for name in self._copies.get(answer.id, ())[1:] if every_copy else ():
                yield replace(answer, image=name, facts=facts(row, name))

    def names(self) -> Iterator[str]:
        """Yield the `image` of each answer, without asking the model."""
        for sample in self.snapshot.images.all_samples():
            yield sample.source
            yield from self._copies.get(sample.id, ())[1:]

    def answers_by_file(self) -> Iterator[list[SitedAnswer]]:
        """Yield the answers of each file. Those of a file that is held in parts come last."""
        parted = {split_name(name)[0] for name in self.names() if is_part(name)}
        waiting = defaultdict(list)
        for answer in self.answers():
            file = split_name(answer.image)[0]
            if file in parted:
                waiting[file].append(answer)
            else:
                yield [answer]
        yield from waiting.values()

    @cached_property
    def has_parts(self) -> bool:
        return any(map(is_part, self.names()))

    @cached_property
    def archive(self) -> Path | None:
        return common_folder(map(file_of, self.names()))

    def relative(self, name: str) -> str:
        """Return an image's name below the archive's folder, for an export that is sent on."""
        if not (self.archive and os.path.isabs(name)):
            return name
        return Path(name).relative_to(self.archive).as_posix()

    def stamp(self, answer: ImageAnswer) -> str:
        """Name the moment of the project that a row shows, by which an edit is told from an outdated row."""
        state = self.snapshot.state
        if answer.by != PERSON:
            return state.stamp
        return stamp_for(state, answer.id, self.label_named(answer.label or NO_LABEL))

    @cached_property
    def label_named(self) -> Callable[[str], Label]:
        return cache(self.snapshot.state.label_named)

    @property
    def class_names(self) -> list[str]:
        """Every name that a label may hold."""
        return [*node_names(self.snapshot.state), NO_LABEL]

    @cached_property
    def provenance(self) -> Provenance:
        return self.snapshot.images.provenance()

    @cached_property
    def known_facts(self) -> list[str]:
        """The names of the facts that any image has."""
        has_times = not np.isnat(self.provenance.taken).all()
        has_bursts = self.provenance.bursts is not None
        return [
            name
            for name, is_known in zip(Facts._fields, (True, has_times, has_bursts), strict=True)
            if is_known
        ]

    @property
    def rendering(self) -> Rendering:
        """The bands and range with which the model saw the images."""
        return self.snapshot.index.identity.preprocessing.rendering

    def check_files(self, *outputs: Path) -> None:
        check_outputs(outputs, self.inputs, map(file_of, self.names()))

    def check_unchanged(self, answer: ImageAnswer) -> None:
        """Refuse a file that no longer shows the picture that was labelled."""
        check_is_here(answer)
        if self.snapshot.index.identify(answer.image) != answer.id and answer.id not in self._imported:
            raise RattaError("the file has changed since it was indexed; index its folder again")

    def attempt(self, act: Callable[[], object], *answers: ImageAnswer) -> bool:
        """Do one file's work. Its fault is logged and the export goes on, unless the disk is at fault."""
        try:
            act()
        except (RattaError, OSError) as error:
            if is_disk_fault(error):
                raise
            if len(self._failed) < _MOST_FAULTS_NAMED:
                log.warning("Passed over %s: %s", answers[0].image, first_line(error))
            self._failed.update(answer.id for answer in answers)
            return False
        return True

    def each(
        self, title: str, act: Callable[[SitedAnswer], object], every_copy: bool = False
    ) -> Iterator[SitedAnswer]:
        """Attempt `act` for every picture, and yield the answers for which it was done."""
        with progress(title, len(self.snapshot.images)) as bar:
            for answer in self.answers(every_copy):
                if self.attempt(partial(act, answer), answer):
                    yield answer
                bar.update()

    def result(self, kind: str) -> Exported:
        failed = len(self._failed)
        if failed > _MOST_FAULTS_NAMED:
            log.warning("Passed over %s in all.", counted(failed, "image"))
        return Exported(kind, len(self.snapshot.images) - failed, failed)

    @cached_property
    def _copies(self) -> dict[str, list[str]]:
        return self.snapshot.index.copies()

    @cached_property
    def _imported(self) -> set[str]:
        return {sample.id for sample in self.snapshot.images.all_samples() if sample.imported}


def file_of(name: str) -> str:
    """Return the file on the disk that holds an image: its own, or its zip."""
    return file_on_disk(split_name(name)[0])


def classes_of(answer: ImageAnswer) -> tuple[str, ...]:
    """Return the names in an answer, for a format that lists them. The empty set has its name too."""
    return answer.labels or ((answer.label,) if answer.label else ())


def is_part(name: str) -> bool:
    return split_name(name)[1] != WHOLE


def check_is_here(answer: ImageAnswer) -> None:
    if not os.path.isfile(file_of(answer.image)):
        raise RattaError("it is not a file on this machine")


def check_folder(output: Path) -> None:
    nearest = next(folder for folder in (output, *output.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise UsageError(f"cannot write into {output}: it is a file, or under one")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write into {output}: {nearest} is read-only")


def common_folder(paths: Iterable[str]) -> Path | None:
    """Return the deepest folder that holds every path of this machine."""
    folders = {os.path.dirname(path) for path in paths if os.path.isabs(path)}
    try:
        return Path(os.path.commonpath(folders)) if folders else None
    except ValueError:
        raise UsageError("this format needs all the images to lie on one drive") from None
