"""From what the user names, a folder or a project's file, to an open project."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ratta._base.errors import RattaError, UsageError
from ratta._base.files import check_outputs
from ratta._base.work import log
from ratta._encoders.runtime import Runtime
from ratta._index.folders import flags_of, is_within, merged_flags
from ratta._index.index import Index
from ratta._index.manifest import read_manifest
from ratta._index.sources import Sources
from ratta._inputs.classes.prompts import check_templates
from ratta._inputs.classes.reader import Classes, name_key, read_classes
from ratta._inputs.files.folders import existing
from ratta._inputs.files.splitting import WHOLE_FILES, Splitting
from ratta._inputs.images.rendering import read_rendering
from ratta._inputs.settings import DEFAULT_TEMPLATE
from ratta._ledger import class_edits
from ratta._ledger.settings import MissingIndexError, own_index
from ratta._ledger.state import State
from ratta._project.project import Project

PROJECT_NAME = "labels.ratta"
_RECIPE = "index_recipe"
"""The project's setting that says how its hidden index was made, so that it can be made again."""


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """The classes and templates are for a new project. One that exists has its own."""

    target: str
    classes: str | None = None
    templates: tuple[str, ...] = ()
    several: bool = False
    detail: bool = False
    bursts: bool | None = None
    """None leaves the index as it is."""
    file: Path | None = None
    """Where the project of a folder lies, if not in that folder."""
    model: str | None = None
    runtime: Runtime
    splitting: Splitting = WHOLE_FILES


class Target(NamedTuple):
    project: Project
    sources: Sources | None = None
    """For a folder, the images to bring the index in step with."""
    detail: bool = False


def open_target(options: ReviewOptions) -> Target:
    target = Path(existing(options.target))
    classes = None if options.classes is None else read_classes(options.classes)
    if not target.is_dir():
        if options.file or options.detail:
            raise UsageError(
                f"{'--project' if options.file else '--detail'} goes with a folder, and {target} is a file"
            )
        project = _reopen(target, classes, options)
        _group_bursts(project.index, options.bursts)
        return Target(project)
    file = options.file.expanduser() if options.file else target / PROJECT_NAME
    project = _reopen(file, classes, options) if file.exists() else _create(file, target, classes, options)
    try:
        index = project.index
    except MissingIndexError:
        if project.ledger.setting("index")[0] != own_index(file).name:
            raise  # It is the user's own, and may be on a drive that is unplugged.
        index = _remake_index(project, options)
    if not len(index):
        options = _as_before(project, target, options)
    _group_bursts(index, options.bursts)
    sources = index.sources([target], options.splitting)
    _remember_recipe(project, target, options)
    return Target(project, sources, options.detail)


def _has_bursts(index: Index) -> bool:
    return read_manifest(index.store.place).burst_gap is not None


def _group_bursts(index: Index, wanted: bool | None) -> None:
    if wanted is not None and wanted != _has_bursts(index):
        index.group_bursts(wanted)


def _create(file: Path, folder: Path, classes: Classes | None, options: ReviewOptions) -> Project:
    if classes is None:
        raise UsageError(f"{folder} has no project yet; name its classes with --classes")
    class_edits.check(State(), class_edits.first(classes, options.several))  # Before the model is fetched.
    templates = check_templates(options.templates or DEFAULT_TEMPLATE)
    if not len(Sources([folder], [own_index(file)], options.splitting)):
        raise UsageError(f"found no images in {folder}")
    _check_writable(file)
    index = Index(own_index(file), options.runtime, options.model, create=True)
    project = Project.create(file, classes, index, template=templates, several=options.several)
    log.info("Made the project %s. Your labels will be kept there.", file)
    return project


def _remake_index(project: Project, options: ReviewOptions) -> Index:
    recipe = project.ledger.setting(_RECIPE) or {}
    rendering = options.runtime.rendering.over(read_rendering(recipe.get("bands"), recipe.get("range")))
    runtime = replace(options.runtime, rendering=rendering)
    log.info("%s has no index beside it, so that is made again. Every label is kept.", project.path)
    index = Index(own_index(project.path), runtime, options.model or recipe.get("model"), create=True)
    project.relink(index)
    return index


def _as_before(project: Project, folder: Path, options: ReviewOptions) -> ReviewOptions:
    """Add what an index would remember, were it not empty."""
    recipe = project.ledger.setting(_RECIPE) or {}
    flags = recipe.get("flags", {})
    if "boxes" in flags:
        flags["boxes"] = folder / flags["boxes"]
    return replace(
        options,
        splitting=Splitting(**merged_flags(flags, flags_of(options.splitting))),
        detail=options.detail or recipe.get("detail", False),
        bursts=recipe.get("bursts") if options.bursts is None else options.bursts,
    )


def _remember_recipe(project: Project, folder: Path, options: ReviewOptions) -> None:
    index = project.index
    flags = merged_flags(flags_of(index.splitting_of(folder)), flags_of(options.splitting))
    if "boxes" in flags and is_within(flags["boxes"], os.path.abspath(folder)):  # It moves with the folder.
        flags["boxes"] = os.path.relpath(flags["boxes"], folder)
    rendering = index.identity.preprocessing.rendering
    recipe = {
        "model": index.model,
        "bands": rendering.bands,
        "range": rendering.range,
        "flags": flags,
        "detail": options.detail or index.detail is not None,
        "bursts": _has_bursts(index),
    }
    with suppress(RattaError):  # A project on a read-only disk can still be looked at.
        project.ledger.set_setting(_RECIPE, recipe)


def _reopen(file: Path, classes: Classes | None, options: ReviewOptions) -> Project:
    project = Project(file, options.runtime, options.model)
    own = project.ledger.state().class_list().names
    if classes and set(map(name_key, classes.names)) != set(map(name_key, own)):
        log.warning("%s keeps its own classes, not those of --classes. Change them on the page.", file)
    if options.several and not project.ledger.state().several:
        log.info("%s: %s.", file, project.allow_several().summary)
    if options.templates and check_templates(options.templates) != project.templates:
        log.warning("%s keeps its own template, not that of --template.", file)
    return project


def _check_writable(file: Path) -> None:
    try:
        check_outputs([file])
    except UsageError as error:
        raise UsageError(f"{error}; keep the project elsewhere with --project FILE") from None
