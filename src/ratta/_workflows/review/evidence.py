"""Why an image of the archive has its answer: a card, and a map of where the model looked."""

from contextlib import suppress

import numpy as np

from ratta._base.errors import ImageError, UsageError
from ratta._base.text import printable
from ratta._inputs.images.pictures import Picture
from ratta._model.texts import Descriptions
from ratta._outputs.heat_pictures import heat_picture
from ratta._outputs.reports.evidence import cited
from ratta._outputs.reports.pages import render
from ratta._workflows.review.visible_answers import VisibleAnswers

_HEAT_SIDE = 1024


def card(answers: VisibleAnswers, row: int) -> tuple[str | None, dict[str, str]]:
    """Return the card's markup, and the id of each image that it shows, by title. An audit's has no card."""
    if answers.images.ids[row] in answers.drawn:
        return None, {}
    # The model has not seen an audit's labels, so those images are no evidence for its answer.
    prediction = answers.snapshot.explain(row, hidden=answers.drawn)
    thumbnails = answers.snapshot.index.thumbnails(cited([prediction]))
    shown = answers.images.samples(answers.images.rows_of(thumbnails).tolist())
    markup = render("cards.html", cards=[(prediction, None)], thumbnails=thumbnails, said=())
    return markup, {printable(each.source): each.id for each in shown}


def heat_jpeg(answers: VisibleAnswers, row: int) -> bytes:
    """Return the image, tinted where it speaks for the model's answer."""
    from ratta._model.heat import heat_map  # It needs the encoder, which the card does without.

    snapshot, index = answers.snapshot, answers.snapshot.index
    (sample,) = answers.images.samples([row])
    if sample.id in answers.drawn:
        raise UsageError("an audit has drawn this image, so the model's answer is hidden")
    with suppress(ImageError):
        if index.identify(sample.source) == sample.id:
            assert snapshot.fit
            image = Picture(sample.source, index.identity.preprocessing.rendering).image
            model = snapshot.fit.model(snapshot.fit.examples, Descriptions([]))
            members = snapshot.state.members(snapshot.label_of(int(answers.guesses.outputs[row])))
            outputs = np.flatnonzero(members).tolist() or [len(members)]
            return heat_picture(
                image, heat_map(model, index.encoder(), image, outputs, index.detail), _HEAT_SIDE
            )
    raise UsageError("its file is gone, or has changed since it was indexed")
