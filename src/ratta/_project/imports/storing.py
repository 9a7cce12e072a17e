"""Storing the labels of a file or of class folders, but none that are only the model's own answers."""

from pathlib import Path
from typing import TYPE_CHECKING

from ratta._base.parts import WHOLE, split_name
from ratta._base.samples import Sample
from ratta._base.work import log
from ratta._inputs.files.folders import PathInput
from ratta._inputs.images.part_images import part_id_in
from ratta._ledger.history import Change
from ratta._ledger.state import NONE_OF_THESE
from ratta._project.images import Images
from ratta._project.imports.matching import passed_over, read_labels

if TYPE_CHECKING:
    from ratta._project.project import Project


def label_from(project: "Project", source: PathInput, who: str | None = None) -> Change | None:
    state = project.ledger.state()
    images = project.images()
    samples = images.read_samples()
    known = [*_exported_parts(source, images), *samples]
    found, notes, by_model = read_labels(source, state.class_list().names, known)
    labels = {key: NONE_OF_THESE if place is None else state.output_ids[place] for key, place in found}
    if by_model:
        answers = _answers_now(project)
        if unchanged := {key for key in by_model if labels[key] == answers.get(key)}:
            notes.append(passed_over(len(unchanged), Path(source).expanduser()))
            labels = {key: label for key, label in labels.items() if key not in unchanged}
    for note in notes:
        log.info("%s", note)
    return project.ledger.label({samples[images.rows[key]]: label for key, label in labels.items()}, who)


def _exported_parts(source: PathInput, images: Images) -> list[Sample]:
    """In class folders, a tile, box or frame is a file of its own, whose bytes are not those of the index."""
    folder = Path(source).expanduser().absolute()
    if not folder.is_dir() or all(split_name(name)[1] == WHOLE for name in images.sources):
        return []
    found = ((part_id_in(path), path) for path in folder.rglob("*"))
    return [Sample(image_id, str(path)) for image_id, path in found if image_id in images.rows]


def _answers_now(project: "Project") -> dict[str, int]:
    snapshot = project.snapshot()
    outputs, _ = snapshot.predicted
    class_ids = (snapshot.state.output_ids[output] for output in outputs.tolist())
    return dict(zip(snapshot.images.ids, class_ids, strict=True))
