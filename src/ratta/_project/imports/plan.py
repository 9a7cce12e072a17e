"""What a label file or class folders would change in a project."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ratta._base.errors import UsageError
from ratta._base.samples import Sample
from ratta._base.work import counted, log, progress
from ratta._index.index import Index
from ratta._index.view import IndexView
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.labels.class_folders import is_sorted_by_ratta, read_class_folders
from ratta._inputs.labels.entries import Author, FoundLabels, LabelEntry, splits_in_words, two_answers
from ratta._inputs.labels.label_files import is_label_file, read_as_written
from ratta._inputs.labels.label_tables import Titles
from ratta._ledger.changes import Change
from ratta._ledger.ledger import Ledger
from ratta._ledger.state import Label, State
from ratta._project.imports.matching import ImageFinder, NoSuchImageError, NotIndexedError
from ratta._project.imports.merging import Verdict, if_unedited, judge, moment_of
from ratta._project.imports.vocabulary import UnknownLabelError, Vocabulary, node_names

Side = Literal["file", "project"]

_FAULTS_LISTED = 5
_ORIGIN_DIGITS = 16
_SHARE_OF_AN_EXPORT = 2 / 3
"""Class folders that hold more than this of the images exported into those classes may be that export."""
_CONFIRM = "If you have checked them all, add --confirm."


class ImportOptions(NamedTuple):
    confirm: bool = False
    """Whether the person has checked every label that is, or may be, ratta's own answer."""
    image_column: str | None = None
    label_column: str | None = None


class Conflict(NamedTuple):
    image: str
    id: str
    where: str
    in_file: str
    in_project: str | None
    """It is None where the label was cleared."""

    def __str__(self) -> str:
        now = "no label any more" if self.in_project is None else repr(self.in_project)
        image = "" if self.where.endswith(os.path.basename(self.image)) else f" ({self.image})"
        return f"{self.where}{image} has {self.in_file!r} and the project {now}"


@dataclass
class Plan:
    ledger: Ledger
    state: State
    source: str
    origin: str
    labels: dict[Sample, Label] = field(default_factory=dict)
    """The labels that would be stored, apart from those in conflict."""
    disputed: dict[Sample, Label] = field(default_factory=dict)
    """The file's side of each conflict."""
    conflicts: list[Conflict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def replaced(self) -> int:
        return sum(
            self.state.label_of(sample.id) not in (None, label) for sample, label in self.labels.items()
        )

    def store(self, prefer: Side | None = None, who: str | None = None) -> Change | None:
        """Store all the labels or none. Conflicts are refused, unless `prefer` says which side wins."""
        if prefer not in (None, "file", "project"):
            raise UsageError(f'prefer must be "file" or "project", not {prefer!r}')
        if self.conflicts and prefer is None:
            raise UsageError(
                f"{self.source} is in conflict with the project on {counted(len(self.conflicts), 'image')}, "
                f"so nothing was stored: {_listed(list(map(str, self.conflicts)), 'more')}. "
                "Say which label wins with --prefer file or --prefer project"
            )
        for note in self.notes:
            log.info("%s", note)
        if self.conflicts and prefer == "project":
            log.info("Kept the project's side of %s.", counted(len(self.conflicts), "conflict"))
        labels = self.labels | self.disputed if prefer == "file" else self.labels
        expected = {sample.id: self.state.label_of(sample.id) for sample in labels}
        return self.ledger.label(labels, who, expected, origin=self.origin)


class _TwoAnswersError(UnknownLabelError):
    """Its message names both entries."""


class _Claim(NamedTuple):
    """An entry that has been matched to an image and a class."""

    entry: LabelEntry
    sample: Sample
    label: Label


def plan_import(
    ledger: Ledger,
    index: Index,
    images: IndexView,
    source: PathInput,
    options: ImportOptions = ImportOptions(),  # noqa: B008
    name: str | None = None,
) -> Plan:
    """Work out an import, or raise a UsageError that names the faulty rows. `name` is an upload's own."""
    path = Path(existing(source))
    finder = ImageFinder(index, images, ledger.aliases(), path)
    return _Import(ledger, finder, path, options, name).plan()


class _Import:
    def __init__(
        self, ledger: Ledger, finder: ImageFinder, path: Path, options: ImportOptions, name: str | None
    ) -> None:
        self._ledger = ledger
        self._finder = finder
        self._path = path
        self._confirm = options.confirm
        self._state = ledger.state()
        self._found = self._read(Titles(options.image_column, options.label_column))
        entries = self._found.entries
        words = {word for entry in entries for word in (entry.label, entry.guess) if word}
        self._vocabulary = Vocabulary(self._state, ledger.former_names(), words, bool(self._found.folders))
        self._state_at = cache(lambda stamp: ledger.state_at(stamp) if stamp else None)
        signs = [name or os.path.abspath(path), *sorted({moment_of(entry.stamp) for entry in entries})]
        self._origin = hashlib.sha256(os.fsencode("\n".join(signs))).hexdigest()[:_ORIGIN_DIGITS]
        self._doubt = self._found.doubt
        self._passed_over = Counter[object]()

    def plan(self) -> Plan:
        claims = self._claims()
        if self._found.folders and not is_sorted_by_ratta(self._path):
            claims = self._without_remembered(claims)
        if not claims and self._passed_over[Author.UNKNOWN]:
            raise UsageError(f"nothing was stored: {self._unknown_in_words()}. {_CONFIRM}")
        plan = Plan(self._ledger, self._state, str(self._path), self._origin)
        past = self._ledger.past([claim.sample.id for claim in claims if claim.entry.stamp is not None])
        for claim in claims:
            entry, sample, label = claim
            then = self._state_at(moment_of(entry.stamp))
            verdict = judge(entry, sample.id, label, then, self._state, past.get(sample.id, []), self._origin)
            if verdict is Verdict.NEWS:
                plan.labels[sample] = label
            elif verdict is Verdict.CONFLICT:
                plan.disputed[sample] = label
                plan.conflicts.append(self._conflict(claim))
            self._passed_over[verdict] += 1
        plan.notes = [*self._found.notes, *self._notes()]
        return plan

    def _read(self, chosen: Titles) -> FoundLabels:
        path = self._path
        names = set(node_names(self._state))
        if is_label_file(path):
            found = read_as_written(path, names, chosen)
        elif not path.is_dir():
            raise UsageError(
                f"{path} is not a label file: give a CSV, TSV, JSON Lines or class folders, "
                "an .xlsx workbook, or an export of Label Studio, Camtrap DP or EcoTaxa"
            )
        elif any(chosen):
            raise UsageError(f"{path} is a folder, which has no columns to name")
        else:
            found = read_class_folders(path.absolute(), names, self._finder.ids_of_copy)
        if not found.entries:
            raise UsageError(" ".join([f"found no images in {path}.", *found.notes]))
        return found

    def _claims(self) -> list[_Claim]:
        """Match the entries that a person stands behind, each image once."""
        entries = list(filter(self._is_a_persons, self._found.entries))
        self._finder.prepare(entries)
        claims: dict[str, _Claim] = {}
        faults = []
        with progress("Finding images", len(entries)) as bar:
            for entry in entries:
                bar.update()
                try:
                    if claim := self._claim(entry):
                        claims[claim.sample.id] = self._joined(claims.get(claim.sample.id, claim), claim)
                except (NoSuchImageError, UnknownLabelError) as fault:
                    is_placed = isinstance(fault, _TwoAnswersError) or str(fault).startswith(entry.where)
                    faults.append(str(fault) if is_placed else f"{entry.where}: {fault}")
        if faults:
            raise UsageError(f"{self._path}: {_listed(faults, 'more faults')}")
        return list(claims.values())

    def _joined(self, first: _Claim, second: _Claim) -> _Claim:
        """A user may list an image's classes one by one. An export gives each set whole."""
        if first.label == second.label:
            return first
        is_listed = all(each.entry.stamp is None and each.entry.unit != "task" for each in (first, second))
        if is_listed and self._state.several:
            return first._replace(label=self._vocabulary.union([first.label, second.label]))
        advice = " (if it has both classes, run `ratta project several FILE`)" if is_listed else ""
        raise _TwoAnswersError(two_answers(first.entry, second.entry) + advice)

    def _is_a_persons(self, entry: LabelEntry) -> bool:
        is_confirmed = self._confirm and entry.author is not Author.OTHER_MODEL
        if entry.label and (entry.author is Author.PERSON or is_confirmed):
            return True
        self._passed_over[entry.author if entry.label else None] += 1
        return False

    def _claim(self, entry: LabelEntry) -> _Claim | None:
        """A row that nobody edited needs neither its image nor its class to be there still."""
        then = self._state_at(moment_of(entry.stamp))
        if then and self._is_unedited(entry, self._finder.present_id(entry.id), then):
            return None
        if not entry.is_remote:  # The class is the likelier fault, and the cheaper to find.
            self._vocabulary.meaning(entry.label, then)
        try:
            sample = self._finder.find(entry)
        except NotIndexedError:
            if not entry.is_remote:
                raise
            self._passed_over[NotIndexedError] += 1
            return None
        if then and self._is_unedited(entry, sample.id, then):
            return None
        label = self._vocabulary.meaning(entry.label, then)
        with suppress(UnknownLabelError):  # The guess may have been retyped under its class's new name.
            if entry.guess and not self._confirm and self._vocabulary.meaning(entry.guess, then) == label:
                self._passed_over[Author.RATTA] += 1
                return None
        return _Claim(entry, sample, label)

    def _is_unedited(self, entry: LabelEntry, image_id: str, then: State) -> bool:
        if verdict := if_unedited(entry, image_id, then, self._state, self._vocabulary):
            self._passed_over[verdict] += 1
        return verdict is not None

    def _conflict(self, claim: _Claim) -> Conflict:
        entry, sample, label = claim
        present = self._state.label_of(sample.id)
        in_project = None if present is None else self._state.name_of(present)
        return Conflict(sample.source, sample.id, entry.where, self._state.name_of(label), in_project)

    def _without_remembered(self, claims: list[_Claim]) -> list[_Claim]:
        """Class folders that have lost every mark of ratta's are still known by where their images lie."""
        classes = {claim.label for claim in claims}
        placed = defaultdict(set)
        for image_id, class_id in self._ledger.guesses():
            if (heir := self._state.heir(class_id)) in classes:
                placed[self._finder.present_id(image_id)].add(heir)
        held = [claim for claim in claims if claim.sample.id in placed]
        unmoved = {claim.sample.id for claim in held if claim.label in placed[claim.sample.id]}
        if self._confirm or len(held) <= _SHARE_OF_AN_EXPORT * len(placed) or 2 * len(unmoved) < len(held):
            return claims
        self._doubt = "they lie where an export of this project put them"
        self._passed_over[Author.UNKNOWN] += len(unmoved)
        return [
            each._replace(entry=each.entry._replace(stamp=""))
            for each in claims
            if each.sample.id not in unmoved
        ]

    @cached_property
    def _unit(self) -> str:
        return self._found.entries[0].unit

    def _some(self, cause: object) -> str:
        return counted(self._passed_over[cause], self._unit)

    def _unknown_in_words(self) -> str:
        some = self._some(Author.UNKNOWN)
        return f"the labels of {some} of {self._path} may be a model's, since {self._doubt}"

    def _notes(self) -> list[str]:
        some = self._some
        one = "" if self._found.folders else 'To confirm one, put "person" in its column "by". '
        notes = {
            None: f"Passed over {some(None)} of {self._path} with no label.",
            Author.RATTA: f"Passed over {some(Author.RATTA)} with the model's own answer. {one}{_CONFIRM}",
            Author.OTHER_MODEL: f"Passed over {some(Author.OTHER_MODEL)} that no person has validated.",
            Author.UNKNOWN: f"Not stored: {self._unknown_in_words()}. {_CONFIRM}",
            NotIndexedError: f"Passed over {some(NotIndexedError)} of web images that the index lacks.",
            Verdict.OUTDATED: f"Passed over {some(Verdict.OUTDATED)} that later changes have outdated.",
        }
        said = [note for cause, note in notes.items() if self._passed_over[cause]]
        if by_name := self._finder.matched_by_name:
            said.append(f"Matched {counted(by_name, self._unit)} to the index by the file's name alone.")
        for word, label in sorted(self._vocabulary.followed.items()):
            said.append(f"Read {word!r} as {self._state.name_of(label)!r}, which that class has become.")
        if splits := splits_in_words(self._found.entries):
            said.append(f"A project has no splits, so all those of {self._path} were read: {splits}.")
        return said


def _listed(lines: Sequence[str], rest: str) -> str:
    more = len(lines) - _FAULTS_LISTED
    return "; ".join(lines[:_FAULTS_LISTED]) + (f"; and {more:,} {rest}" if more > 0 else "")
