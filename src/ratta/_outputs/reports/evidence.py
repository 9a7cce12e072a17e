"""The report of `classify`: each image with its answers, descriptions and retrieved images."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ratta._base.prediction import Evidence, Prediction
from ratta._base.work import read_ahead
from ratta._inputs.images.rendering import AUTOMATIC, Rendering
from ratta._outputs.part_fields import name_of
from ratta._outputs.public_names import below_common_folder, public_source
from ratta._outputs.reports.pages import preview, write_page
from ratta._outputs.reports.reading import read, short_names

_CLASSES_SHOWN = 3
_IMAGES_SHOWN = 6
PREVIEW_SIDE = 280


def write_report(
    path: Path,
    predictions: Sequence[Prediction],
    find_thumbnails: Callable[[Iterable[str]], Mapping[str, bytes]],
    facts: Mapping[str, str],
    notes: Sequence[str],
    rendering: Rendering = AUTOMATIC,
    heat_map: Callable[[Prediction, int], bytes | None] | None = None,
) -> None:
    """With `heat_map`, a card shows where the answer was found, in place of the plain photo."""
    shown = [shortened(prediction) for prediction in predictions]
    readings = [read(prediction) for prediction in shown if prediction.error is None]
    photos = read_ahead(lambda name: preview(name, PREVIEW_SIDE, rendering), _pictured(shown))
    if heat_map:
        photos = (heat_map(each, PREVIEW_SIDE) or photo for each, photo in zip(shown, photos, strict=True))
    relative = below_common_folder(each.image for each in shown if each.image)
    public = [without_paths(each, relative.get(each.image or "")) for each in shown]
    write_page(
        path,
        "evidence.html",
        cards=zip(public, photos, strict=True),
        total=len(shown),
        names=short_names(prediction.image for prediction in public),
        labels=Counter(reading.heading for reading in readings).most_common(),
        changed=sum(reading.is_changed for reading in readings),
        failed=sum(prediction.error is not None for prediction in shown),
        thumbnails=find_thumbnails(cited(shown)),
        facts=facts,
        notes=notes,
    )


def without_paths(prediction: Prediction, name: str | None) -> Prediction:
    """Return the prediction under another name, with evidence that names files without their folders."""

    def public(evidence: Evidence) -> Evidence:
        images = (replace(image, source=public_source(image.source)) for image in evidence.images)
        return replace(evidence, images=tuple(images))

    error = prediction.error
    if error and prediction.image and name:
        error = error.replace(prediction.image, name)
    return replace(
        prediction,
        image=name,
        error=error,
        evidence=tuple(map(public, prediction.evidence)),
        initial_evidence=prediction.initial_evidence and public(prediction.initial_evidence),
    )


def _pictured(predictions: Sequence[Prediction]) -> Iterator[str]:
    """Name what each card shows. For a whole clip, that is the frame that best bears out its answer."""
    parts = defaultdict(list)
    for prediction in predictions:
        if prediction.frames is None and prediction.error is None:
            parts[prediction.image].append(prediction)
    for prediction in predictions:
        frames = parts[prediction.image] if prediction.frames else []
        agreeing = [each for each in frames if each.label == prediction.label]
        yield name_of(max(agreeing or frames, key=lambda each: each.score, default=prediction))


def cited(predictions: Iterable[Prediction]) -> set[str]:
    every = (evidence for each in predictions for evidence in (*each.evidence, each.initial_evidence))
    return {image.id for evidence in every if evidence for image in evidence.images}


def shortened(prediction: Prediction) -> Prediction:
    """Keep the evidence that a card has room for, which always includes the first answer's."""
    first = prediction.initial.label if prediction.initial else None
    cut = (each for each in prediction.evidence[_CLASSES_SHOWN:] if each.label == first)
    displaced = next(cut, prediction.initial_evidence)
    return replace(
        prediction,
        evidence=tuple(map(_with_few_images, prediction.evidence[:_CLASSES_SHOWN])),
        initial_evidence=_with_few_images(displaced) if displaced else None,
    )


def _with_few_images(evidence: Evidence) -> Evidence:
    return replace(evidence, images=evidence.images[:_IMAGES_SHOWN])
