"""The card that says why an image of the archive has its answer. It needs no encoder."""

from ratta._outputs.reports.evidence import cited
from ratta._outputs.reports.pages import render
from ratta._workflows.review.visible_answers import VisibleAnswers


def card(answers: VisibleAnswers, row: int) -> str | None:
    """Return the card's markup, or None for an image that an audit has drawn."""
    if answers.images.ids[row] in answers.state.drawn:
        return None
    # The model has not seen an audit's labels, so those images are no evidence for its answer.
    prediction = answers.snapshot.explain(row, hidden=answers.state.drawn)
    thumbnails = answers.snapshot.index.thumbnails(cited([prediction]))
    return render("cards.html", cards=[(prediction, None)], thumbnails=thumbnails, said=())
