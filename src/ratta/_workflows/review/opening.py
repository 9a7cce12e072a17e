"""From what the user names, a folder or a project's file, to an open project."""

from dataclasses import dataclass
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._base.files import check_outputs
from ratta._base.work import log
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._index.sources import Sources
from ratta._inputs.classes.prompts import check_templates
from ratta._inputs.classes.reader import Classes, name_key, read_classes
from ratta._inputs.files.folders import existing
from ratta._inputs.files.splitting import WHOLE_FILES, Splitting
from ratta._inputs.settings import DEFAULT_TEMPLATE
from ratta._ledger import class_edits
from ratta._ledger.state import State
from ratta._project.project import Project

PROJECT_NAME = "labels.ratta"
_INDEX_SUFFIX = ".index"


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """The classes and templates are for a new project. One that exists has its own."""

    target: str
    classes: str | None = None
    templates: tuple[str, ...] = ()
    file: Path | None = None
    """Where the project of a folder lies, if not in that folder."""
    model: str | None = None
    runtime: Runtime
    splitting: Splitting = WHOLE_FILES


def open_target(wanted: Wanted) -> tuple[Project, Sources | None]:
    """Also gives the images still to index, for a folder."""
    target = Path(existing(wanted.target))
    classes = None if wanted.classes is None else read_classes(wanted.classes)
    if not target.is_dir():
        if wanted.file:
            raise UsageError(f"--project goes with a folder, and {target} is a file")
        return _reopen(target, classes, wanted), None
    file = wanted.file.expanduser() if wanted.file else target / PROJECT_NAME
    if file.exists():
        project = _reopen(file, classes, wanted)
        return project, Sources([target], [project.index.path], wanted.splitting)
    if classes is None:
        raise UsageError(f"{target} has no project yet; name its classes with --classes")
    class_edits.check(State(), class_edits.first(classes))  # Before the model is fetched.
    templates = check_templates(wanted.templates or DEFAULT_TEMPLATE)
    # Hidden, so that nothing which looks through the folder takes its thumbnails for photos.
    index_path = file.with_name(f".{file.stem}{_INDEX_SUFFIX}")
    sources = Sources([target], [index_path], wanted.splitting)
    if not len(sources):
        raise UsageError(f"found no images in {target}")
    _check_writable(file)
    index = Index(index_path, wanted.runtime, wanted.model, create=True)
    project = Project.create(file, classes, index, template=templates)
    log.info("Made the project %s. Your labels will be kept there.", file)
    return project, sources


def _reopen(file: Path, classes: Classes | None, wanted: Wanted) -> Project:
    project = Project(file, wanted.runtime, wanted.model)
    own = project.ledger.state().class_list().names
    if classes and set(map(name_key, classes.names)) != set(map(name_key, own)):
        log.warning("%s keeps its own classes, not those of --classes. Change them on the page.", file)
    if wanted.templates and check_templates(wanted.templates) != project.templates:
        log.warning("%s keeps its own template, not that of --template.", file)
    return project


def _check_writable(file: Path) -> None:
    try:
        check_outputs([file])
    except UsageError as error:
        raise UsageError(f"{error}; keep the project elsewhere with --project FILE") from None
