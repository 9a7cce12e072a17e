"""The public `Classifier`: images in, predictions out. The commands and the server are its clients."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from ratta._base.errors import ImageError, UsageError
from ratta._base.files import check_outputs
from ratta._base.parts import split_name
from ratta._base.prediction import Prediction
from ratta._base.work import counted, log
from ratta._classifier.choices import Choices
from ratta._classifier.clips import Clip, Role, pieces
from ratta._classifier.compiled import CompiledSetup, compile_classifier
from ratta._classifier.flagging import with_threshold
from ratta._classifier.speeds import EXACT, check_speed
from ratta._core.familiarity import UNFAMILIAR
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._inputs.classes.reader import ClassesInput
from ratta._inputs.files.folders import ImageFiles, PathInput
from ratta._inputs.files.splitting import Splitter, Splitting
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.pictures import Broken
from ratta._inputs.images.rendering import read_rendering
from ratta._inputs.settings import DEFAULT_TEMPLATE, Settings, changed_fields
from ratta._model.evidence import Posterior, to_prediction
from ratta._model.model import Model
from ratta._outputs.public_names import public_model
from ratta._setup import methods
from ratta._setup.queries import Encoded, Needs
from ratta._setup.setup import NamedParts, NamedSetup, Setup

if TYPE_CHECKING:
    from ratta._research.running import MethodRun

_ESTIMATED = "Estimated by the first stage of --speed, from like images that the full model saw."


class Classifier:
    """Sorts images into `classes`, with the help of the unlabelled images in `index`.

    `classes` is a list of names, a mapping from names to descriptions, or the path of a class file.
    `examples` is a folder of class folders, or a CSV of images and labels. A prediction lists `top_k`
    classes, or 5. An image that scores below `min_score` gets no label. `bands` and `value_range` say how
    measurements become a picture; an index knows its own.

    The classifier sees the index as it is now: build another for later additions.
    """

    def __init__(
        self,
        classes: ClassesInput | Setup,
        index: Index | PathInput | None = None,
        *,
        template: str | Sequence[str] = DEFAULT_TEMPLATE,
        method: str | methods.MethodMaker | None = None,
        settings: Settings | None = None,
        top_k: int | None = None,
        model: PathInput | None = None,
        device: str | None = None,
        examples: PathInput | None = None,
        min_score: float | None = None,
        backend: str | None = None,
        bands: Sequence[int] | None = None,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        usual = classes.choices if isinstance(classes, CompiledSetup) else Choices()
        self.choices = usual.changed(settings, top_k, min_score)
        if not isinstance(classes, Setup):
            runtime = Runtime(device, backend, read_rendering(bands, value_range))
            classes = NamedSetup(NamedParts(classes, index, template, examples, model, runtime))
        self.setup: Setup = classes
        self.method = method if callable(method) else self.setup.check_method(method)
        self.method_name = methods.name_of(self.method)
        changed = changed_fields(self.choices.settings, usual.settings)
        if ignored := methods.unread(changed, [self.method_name]):
            log.warning("The method %s ignores these settings: %s.", self.method_name, ", ".join(ignored))
        self._engine = self._prepare()
        self.threshold = self.setup.threshold if self.method == methods.RECOMMENDED else None
        self.familiarity = None if self.setup.is_temporary else self.setup.familiarity
        if isinstance(self._engine, Model):
            if_new = self.familiarity.columns if self.familiarity else ()
            self.needs = self.setup.needs(self._engine.columns, if_new=if_new)
        else:
            self.needs = Needs(self._engine.method.views)
        self.transductive = not isinstance(self._engine, Model) and self._engine.method.transductive
        if self.transductive:
            self._notes.add("With this method, an image's answer depends on the other images of the run.")
        self.setup.report(self._notes)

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
        return cls(setup, method=method, settings=settings, top_k=top_k, min_score=min_score)

    def save(self, path: PathInput, *, thumbnails: bool = False) -> None:
        """Write one file that serves this classifier's method, which must be one that can be compiled.

        With `thumbnails`, it holds small pictures of the images that its evidence cites.
        """
        path = Path(path).expanduser()
        if not self.setup.is_compiled:  # One that was loaded may be saved in its place.
            check_outputs([path], self.setup.input_files())
        choices = self.choices
        compile_classifier(self.setup, [self.method_name], choices.settings, choices, path, thumbnails)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.setup.classes.names

    @property
    def notes(self) -> tuple[str, ...]:
        """What the classifier falls back on, such as built-in templates in place of descriptions."""
        return tuple(self._notes)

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
        speed: str = EXACT,
        box_categories: str | Sequence[str] | None = None,
        point_size: int | None = None,
    ) -> Iterator[Prediction]:
        """Classify images, or a whole folder, lazily and in order. An unreadable one gets an `error`.

        The keywords are the flags of `ratta classify`. With none, each input gives one prediction.
        """
        splitting = Splitting(
            every=every,
            pages=pages,
            tiles=tiles,
            boxes=boxes,
            min_box_score=min_box_score,
            raw=raw,
            box_categories=box_categories,
            point_size=point_size,
        )
        return self._predict_inputs(images, splitting, speed)

    # What follows serves the commands and the server, and may change.

    def predict_parts(
        self, images: Iterable[ImageInput], splitter: Splitter, speed: str = EXACT
    ) -> Iterator[Prediction]:
        """End a video or a stack with its one answer, and give no other unless parts were asked for."""
        roles: deque[Role] = deque()
        clip = Clip()
        encoded, ahead = tee(self._encode(pieces(images, splitter, roles.append), speed))
        posteriors = self.posteriors(each for each in ahead if isinstance(each, Encoded))
        for image in encoded:
            role = roles.popleft()
            if isinstance(image, Encoded):
                posterior = next(posteriors)
                prediction = _placed(self.prediction(image, posterior), splitter)
                if role.is_frame:
                    clip.add(prediction, posterior)
            else:
                prediction = _placed(Prediction(image=image.name, error=image.cause), splitter)
            if splitter.splitting.gives_parts or not role.is_frame:
                yield prediction
            if role.ends_clip:
                yield self._of_clip(prediction, clip)
                clip = Clip()

    def posteriors(self, images: Iterable[Encoded]) -> Iterator[Posterior]:
        engine = self._engine
        if isinstance(engine, Model):
            return (engine.posterior(image.views[0], image.id, columns=image.columns) for image in images)
        return engine.posteriors(images)

    def prediction(self, image: Encoded, posterior: Posterior) -> Prediction:
        prediction = self._prediction(image.path, posterior)
        notes = (*prediction.notes, *image.notes, *([_ESTIMATED] if image.estimated else []))
        distance = self.distance(image)
        unfamiliar = None if distance is None else distance > UNFAMILIAR
        if self.familiarity and (image.indexed or posterior.by_person):
            unfamiliar = False
        return replace(prediction, notes=notes, estimated=image.estimated, unfamiliar=unfamiliar)

    def distance(self, image: Encoded) -> float | None:
        """Say how far a new image lies from the archive. An estimated embedding cannot tell."""
        if self.familiarity is None or image.estimated or image.indexed:
            return None
        return float(self.familiarity.distances(image.views[:1], image.columns)[0])

    @property
    def model(self) -> Model | None:
        """The fitted model, unless the method is one of research."""
        return self._engine if isinstance(self._engine, Model) else None

    def on(self, setup: Setup) -> "Classifier":
        """Return a classifier with the same method and choices, on other classes or a newer index."""
        return Classifier(setup, method=self.method, **vars(self.choices))

    def facts(self) -> dict[str, str]:
        """Describe the classifier, for the head of a page."""
        setup = self.setup
        facts = {
            "Method": self.method_name,
            "Model": public_model(setup.encoder.identity.name),
            "Classes": f"{len(self.classes):,}",
            "Index": counted(setup.index_images, "unlabelled image"),
        }
        if len(setup.examples):
            facts["Examples"] = f"{len(setup.examples):,}"
        if setup.lacks_thumbnails:
            facts["Pictures"] = "None: this classifier was compiled without --thumbnails"
        return facts

    def _prepare(self) -> "Model | MethodRun":
        self.setup.check_examples(self.method_name)
        if self.method in methods.PRODUCT:
            texts = self.setup.texts()
            self._notes = texts.notes
            return self.setup.model(self.method_name, texts)
        # These load torch.
        from ratta._research.running import MethodRun
        from ratta._research.task import Task

        task = Task(self.setup, self.choices.settings)
        self._notes = task.texts.notes
        return MethodRun(self.method, task)

    def _predict_inputs(
        self, images: Iterable[ImageInput] | PathInput, splitting: Splitting, speed: str
    ) -> Iterator[Prediction]:
        if isinstance(images, str | os.PathLike):
            images = ImageFiles([images], kinds=splitting.kinds)
        elif splitting.boxes is not None:
            images = list(images)  # They are read twice.
        yield from self.predict_parts(images, Splitter(splitting, images, self.setup.rendering), speed)

    def _encode(self, images: Iterable[ImageInput | Broken], speed: str) -> Iterator[Encoded | Broken]:
        if check_speed(speed) != EXACT and self.threshold:
            log.info("A threshold holds only for the full model, so that sees every image.")
        if speed == EXACT or self.threshold:
            return self.setup.encode(images, self.needs, keep=not self.needs.views.count)
        if not isinstance(self._engine, Model):
            raise UsageError(
                f"--speed goes with ratta-plus, text and zero-shot, and not with {self.method_name}"
            )
        from ratta._classifier.staging import Staging

        return Staging(self.setup, self._engine, self.needs, speed).encode(images)

    def _of_clip(self, last: Prediction, clip: Clip) -> Prediction:
        if not clip.frames:
            return Prediction(image=last.image, error=last.error)
        prediction = self._prediction(last.image, clip.posterior(self.classes))
        return replace(prediction, frames=clip.frames, unfamiliar=clip.unfamiliar)

    def _prediction(self, path: str | None, posterior: Posterior) -> Prediction:
        min_score = self.choices.min_score
        prediction = to_prediction(
            path, posterior, self.classes, self.choices.top_k, min_score, self.setup.tree
        )
        if self.threshold:
            prediction = with_threshold(prediction, posterior, self.classes, self.threshold, min_score)
        return replace(prediction, notes=self.notes + prediction.notes)


def _placed(prediction: Prediction, splitter: Splitter) -> Prediction:
    """Make the file the prediction's image, and put the part in fields of its own."""
    if prediction.image is None:
        return prediction
    path, part = split_name(prediction.image)
    return replace(
        prediction,
        image=path,
        region=part.region,
        time=part.time,
        page=part.page,
        category=splitter.category(path, part),
    )
