"""From what the user names, a folder or a project's file, to an open project."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ratta._base.errors import RattaError, UsageError
from ratta._base.files import check_outputs
from ratta._base.work import log
from ratta._encoders.runtime import Runtime
from ratta._index.folders import Flags, flags_of, is_within, merged_flags
from ratta._index.index import Index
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
    file: Path | None = None
    """Where the project of a folder lies, if not in that folder."""
    model: str | None = None
    runtime: Runtime
    splitting: Splitting = WHOLE_FILES


def open_target(options: ReviewOptions) -> tuple[Project, Sources | None]:
    """Return the project and, for a folder, the images to bring its index in step with."""
    target = Path(existing(options.target))
    classes = None if options.classes is None else read_classes(options.classes)
    if not target.is_dir():
        if options.file:
            raise UsageError(f"--project goes with a folder, and {target} is a file")
        project = _reopen(target, classes, options)
        _ = project.index  # A missing one is said now, and not on the page.
        return project, None
    file = options.file.expanduser() if options.file else target / PROJECT_NAME
    project = _reopen(file, classes, options) if file.exists() else _create(file, target, classes, options)
    try:
        index = project.index
    except MissingIndexError:
        if project.ledger.setting("index")[0] != own_index(file).name:
            raise  # It is the user's own, and may be on a drive that is unplugged.
        index = _remake_index(project, options)
    splitting = options.splitting if len(index) else _as_before(project, target, options.splitting)
    sources = index.sources([target], splitting)
    flags = merged_flags(flags_of(index.splitting_of(target)), flags_of(splitting))
    _remember_recipe(project, target, flags)
    return project, sources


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


def _as_before(project: Project, folder: Path, asked: Splitting) -> Splitting:
    """Return how to split the folder for an index that is empty, and so remembers nothing."""
    flags = (project.ledger.setting(_RECIPE) or {}).get("flags", {})
    if "boxes" in flags:
        flags["boxes"] = folder / flags["boxes"]
    return Splitting(**merged_flags(flags, flags_of(asked)))


def _remember_recipe(project: Project, folder: Path, flags: Flags) -> None:
    if "boxes" in flags and is_within(flags["boxes"], os.path.abspath(folder)):  # It moves with the folder.
        flags = flags | {"boxes": os.path.relpath(flags["boxes"], folder)}
    rendering = project.index.identity.preprocessing.rendering
    recipe = {
        "model": project.index.model,
        "bands": rendering.bands,
        "range": rendering.range,
        "flags": flags,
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
