"""The public `Classifier`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ratta import _methods
from ratta._base.errors import ImageError
from ratta._base.files import check_outputs
from ratta._base.prediction import Prediction
from ratta._base.work import log
from ratta._classifier.choices import Choices
from ratta._classifier.compiled import CompiledSetup, compile_classifier
from ratta._classifier.predictor import Predictor
from ratta._classifier.setup import Named, NamedSetup, Setup
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._inputs.classes.reader import ClassesInput
from ratta._inputs.files.folders import PathInput
from ratta._inputs.files.splitting import Splitting
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.rendering import read_rendering
from ratta._inputs.settings import DEFAULT_TEMPLATE, Settings, changed_fields


class Classifier:
    """Sorts images into `classes`, with the help of the unlabelled images in `index`.

    `classes` is a list of names, a mapping from names to descriptions, or the path of a class file.
    `examples` is a folder of class folders, or a CSV of images and labels. An image that scores below
    `min_score` gets no label. The classifier sees the index as it is now: build another for later additions.
    `bands` and `value_range` say how measurements become a picture. An index knows its own.
    """

    def __init__(
        self,
        classes: ClassesInput,
        index: Index | PathInput | None = None,
        *,
        template: str | Sequence[str] = DEFAULT_TEMPLATE,
        method: str | _methods.MethodMaker | None = None,
        settings: Settings | None = None,
        top_k: int = 5,
        model: PathInput | None = None,
        device: str | None = None,
        examples: PathInput | None = None,
        min_score: float = 0,
        backend: str | None = None,
        bands: Sequence[int] | None = None,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        choices = Choices().changed(settings, top_k, min_score)
        runtime = Runtime(device, backend, read_rendering(bands, value_range))
        named = Named(
            classes=classes, index=index, template=template, examples=examples, model=model, runtime=runtime
        )
        self._start(NamedSetup(named), method, choices, settings)

    @classmethod
    def load(
        cls,
        path: PathInput,
        *,
        method: str | None = None,
        settings: Settings | None = None,
        top_k: int | None = None,
        min_score: float | None = None,
        model: PathInput | None = None,
        device: str | None = None,
        backend: str | None = None,
    ) -> "Classifier":
        """Open a file from `save` or `ratta compile`. It needs neither the index nor the text tower.

        It keeps the `method`, `settings`, `top_k` and `min_score` that were saved, but for those given.
        """
        setup = CompiledSetup(path, model, Runtime(device, backend))
        choices = setup.choices.changed(settings, top_k, min_score)
        classifier = cls.__new__(cls)
        Classifier._start(classifier, setup, setup.method(method), choices, settings)
        return classifier

    def save(self, path: PathInput) -> None:
        """Write one file that serves this classifier's method, which must be one that can be compiled."""
        predictor = self._predictor
        path = Path(path).expanduser()
        if not isinstance(predictor.setup, CompiledSetup):  # One that was loaded may be saved in its place.
            check_outputs([path], predictor.setup.input_files())
        choices = predictor.choices
        compile_classifier(predictor.setup, [predictor.method_name], choices.settings, choices, path)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._predictor.classes

    @property
    def notes(self) -> tuple[str, ...]:
        """What the classifier falls back on, such as built-in templates in place of descriptions."""
        return self._predictor.notes

    def predict(self, image: ImageInput) -> Prediction:
        """Classify a path, bytes, a PIL image or an array. Raises `ImageError` if it cannot be read."""
        (prediction,) = self.predict_many([image])
        if prediction.error is not None:
            raise ImageError(
                f"{prediction.image}: {prediction.error}" if prediction.image else prediction.error
            )
        return prediction

    def predict_many(
        self,
        images: Iterable[ImageInput] | PathInput,
        *,
        every: float | None = None,
        pages: bool = False,
        tiles: int | None = None,
        boxes: PathInput | None = None,
        min_box_score: float | None = None,
        raw: bool = False,
        speed: str = "exact",
    ) -> Iterator[Prediction]:
        """Classify images, or a whole folder, lazily and in order. An unreadable one gets an `error`.

        The keywords are the flags of `ratta classify`. With none, each input gives one prediction.
        """
        splitting = Splitting(
            every=every, pages=pages, tiles=tiles, boxes=boxes, min_box_score=min_box_score, raw=raw
        )
        return self._predictor.predict_many(images, splitting, speed)

    def _start(
        self,
        setup: Setup,
        method: str | _methods.MethodMaker | None,
        choices: Choices,
        given: Settings | None,
    ) -> None:
        name = _methods.name_of(method)
        if given and (ignored := _methods.unread(changed_fields(given), [name])):
            log.warning("The method %s ignores these settings: %s.", name, ", ".join(ignored))
        self._predictor = Predictor(setup, method, choices)
