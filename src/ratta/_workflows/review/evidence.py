"""The card that says why an image of the archive has its answer. It needs no encoder."""

from ratta._outputs.reports.evidence import cited
from ratta._outputs.reports.pages import render
from ratta._workflows.review.moment import Moment


def card(moment: Moment, row: int) -> str | None:
    """Return the card's markup, or None for an image that waits for an audit."""
    if moment.is_hidden[row]:
        return None
    # The model has not seen an audit's labels, so those images are no evidence for its answer.
    prediction = moment.snapshot.explain(row, hidden=moment.state.drawn)
    thumbnails = moment.snapshot.index.thumbnails(cited([prediction]))
    return render("cards.html", cards=[(prediction, None)], thumbnails=thumbnails, said=())
