"""A method at work: images in, predictions out. The public `Classifier` and the surfaces stand on this."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import tee

from ratta import _methods
from ratta._base.errors import UsageError
from ratta._base.parts import split_name
from ratta._base.prediction import Evidence, Prediction, Score
from ratta._base.work import counted, log
from ratta._classifier.choices import Choices
from ratta._classifier.clips import Clip, Role, pieces
from ratta._classifier.queries import Encoded
from ratta._classifier.setup import Setup
from ratta._classifier.speeds import EXACT, check_speed
from ratta._core.arrays import Array, best
from ratta._inputs.files.folders import ImageFiles, PathInput
from ratta._inputs.files.splitting import WHOLE_FILES, Splitter, Splitting
from ratta._inputs.images.decoder import ImageInput
from ratta._inputs.images.pictures import Broken
from ratta._methods.native import BatchMethod, NativeAnswer, NativeQuery, Rejection, build_method
from ratta._methods.support import SampleSupport, Support
from ratta._outputs.public_names import public_model

_LEAST_NONE_SCORE = 0.005  # Less shows as 0%, and may be no more than rounding.
_ESTIMATED = "Estimated by the first stage of --speed, from like images that the full model saw."


class Predictor:
    """It sees the index as it was when it was built."""

    def __init__(self, setup: Setup, method: str | _methods.MethodMaker | None, choices: Choices) -> None:
        self.setup = setup
        self.choices = choices
        self.method_name = _methods.name_of(method)
        self._make = _methods.maker(method)
        self._task = setup.task(choices.settings)
        self._given = self._task.examples.by_id()
        self.method = build_method(self._make, self._task)
        if len(setup.examples) and self._task.pile.searchable and not self.method.takes_examples:
            raise UsageError("only the method ratta-plus uses examples")
        if self.method.transductive:
            self._task.note("With this method, an image's answer depends on the other images of the run.")
        for note in self.notes:
            log.info("%s", note)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._task.names

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._task.notes)

    def predict_many(
        self, images: Iterable[ImageInput] | PathInput, splitting: Splitting = WHOLE_FILES, speed: str = EXACT
    ) -> Iterator[Prediction]:
        if isinstance(images, str | os.PathLike):
            images = ImageFiles([images], kinds=splitting.kinds)
        elif splitting.boxes is not None:
            images = list(images)  # They are read twice.
        yield from self.predict_split(images, Splitter(splitting, images), speed)

    def predict_split(
        self, images: Iterable[ImageInput], splitter: Splitter, speed: str = EXACT
    ) -> Iterator[Prediction]:
        """A video or a stack ends with its one answer, and gives no other unless parts were asked for."""
        roles: deque[Role] = deque()
        clip = Clip()
        for prediction, answer in self._answered(
            self._encoded(pieces(images, splitter, roles.append), speed)
        ):
            role = roles.popleft()
            if role.is_frame and answer:
                clip.add(prediction, answer)
            if splitter.splitting.gives_parts or not role.is_frame:
                yield prediction
            if role.ends_clip:
                yield self._of_clip(prediction, clip)
                clip = Clip()

    def predict_query(self, name: str | None, query: NativeQuery, answer: NativeAnswer) -> Prediction:
        prediction = self.prediction(name, answer)
        notes = (*prediction.notes, *query.notes, *([_ESTIMATED] if query.estimated else []))
        return replace(prediction, notes=notes, estimated=query.estimated)

    def _encoded(self, images: Iterable[ImageInput | Broken], speed: str) -> Iterator[Encoded]:
        if check_speed(speed) == EXACT:
            views = self.method.views
            return self.setup.encode(images, views, keep=not views.count)
        if not isinstance(self.method, BatchMethod):
            raise UsageError(
                f"--speed goes with ratta-plus, text and zero-shot, and not with {self.method_name}"
            )
        from ratta._classifier.staging import Staging

        return Staging(self.setup, self.method, speed).encode(images)

    def _answered(self, encoded: Iterator[Encoded]) -> Iterator[tuple[Prediction, NativeAnswer | None]]:
        inputs, ahead = tee(encoded)
        answers = self.method.answer_all(
            item.outcome for item in ahead if isinstance(item.outcome, NativeQuery)
        )
        for name, outcome in inputs:
            if isinstance(outcome, NativeQuery):
                answer = next(answers)
                yield _placed(self.predict_query(name, outcome, answer)), answer
            else:
                yield _placed(Prediction(image=name, error=str(outcome))), None

    def _of_clip(self, last: Prediction, clip: Clip) -> Prediction:
        if not clip.frames:
            return Prediction(image=last.image, error=last.error)
        return replace(
            self.prediction(last.image, clip.answer(self.classes)), frames=clip.frames, by_person=False
        )

    def prediction(self, path: str | None, answer: NativeAnswer) -> Prediction:
        probabilities = answer.probabilities
        initial = probabilities if answer.initial is None else answer.initial
        leading = best(probabilities, self.choices.top_k)
        top = [Score(self.classes[at], float(probabilities[at])) for at in leading]
        supports = sorted(answer.support, key=lambda support: -probabilities[support.label])
        rejected = isinstance(answer, Rejection)
        is_withheld = rejected or top[0].score < self.choices.min_score
        displaced = _displaced(answer, int(initial.argmax()), int(leading[0]))
        none_score = 1 - float(probabilities.sum())
        return Prediction(
            image=path,
            label=None if is_withheld else top[0].label,
            score=top[0].score,
            top=tuple(top),
            initial=Score(self.classes[initial.argmax()], float(initial.max())),
            evidence=tuple(self._evidence(support, initial, probabilities) for support in supports),
            initial_evidence=self._evidence(displaced, initial, probabilities) if displaced else None,
            none_score=none_score if none_score >= _LEAST_NONE_SCORE else None,
            rejected=rejected,
            by_person=answer.by_person,
            notes=self.notes + answer.notes,
        )

    def refreshed(self) -> "Predictor | None":
        """The same on the newest version of the index, or None if that has not changed."""
        setup = self.setup.refreshed()
        return Predictor(setup, self.method_name, self.choices) if setup else None

    def facts(self) -> dict[str, str]:
        """For the head of a page."""
        examples = {"Examples": f"{len(self.setup.examples):,}"} if len(self.setup.examples) else {}
        return {
            "Method": self.method_name,
            "Model": public_model(self.setup.encoder.identity.name),
            "Classes": f"{len(self.classes):,}",
            "Index": counted(len(self.setup.pile), "unlabelled image"),
            **examples,
        }

    def _evidence(self, support: Support, initial: Array, final: Array) -> Evidence:
        if isinstance(support, SampleSupport):
            samples = list(support.samples)
        else:
            samples = self.setup.pile.samples(map(int, support.rows))
        images = tuple(
            sample.match(score, labelled=self._given.get(sample.id) == support.label)
            for sample, score in zip(samples, support.scores, strict=False)
        )
        return Evidence(
            self.classes[support.label],
            support.descriptions,
            images,
            support.trust,
            before=float(initial[support.label]),
            after=float(final[support.label]),
            pull=support.pull if isinstance(support, SampleSupport) else None,
        )


def _placed(prediction: Prediction) -> Prediction:
    """With the file as its image, and the part in fields of its own."""
    if prediction.image is None:
        return prediction
    path, part = split_name(prediction.image)
    return replace(prediction, image=path, region=part.region, time=part.time, page=part.page)


def _displaced(answer: NativeAnswer, first: int, final: int) -> Support | None:
    """What there is to show of a first answer that lost, where the method's evidence passes over it."""
    if answer.initial_support:
        return answer.initial_support
    is_shown = first == final or any(support.label == first for support in answer.support)
    return None if is_shown else Support(first)
