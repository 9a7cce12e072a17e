"""A project's status, for people."""

from collections.abc import Iterator

from ratta._base.text import aligned, printable
from ratta._base.work import counted
from ratta._project.status import Status

_MOST_LISTED = 10


def status_text(status: Status) -> str:
    parts = [
        _summary(status),
        _counts(status),
        _listed(
            "Confused in the audit:",
            [f'{each.images:,} of "{each.label}" taken for "{each.answer}"' for each in status.confusions],
        ),
        _listed(
            "Labels to look at again:",
            [
                f'{each.image}: "{each.label}", but it looks like "{each.suggested}"'
                for each in status.suspects
            ],
        ),
        (f"Warning: {warning}" for warning in status.warnings),
        iter([status.advice]),
    ]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in parts)))


def _summary(status: Status) -> Iterator[str]:
    yield (
        f"{counted(status.images, 'image')}, {status.labelled:,} labelled: "
        f"{status.taught:,} to teach and {status.audited:,} to audit."
    )
    if (accuracy := status.accuracy) is None:
        yield "Accuracy is unknown until there is an audit: see `ratta project next --audit`."
        return
    yield (
        f"Accuracy on the untaught images: {accuracy.estimate:.1f}% "
        f"(95% interval {accuracy.low:.1f} to {accuracy.high:.1f})."
    )
    if status.audits_needed:
        more = counted(status.audits_needed, "more audit")
        yield f"A margin of {status.margin:g} points needs about {more}."


def _counts(status: Status) -> list[str]:
    if status.accuracy is None:
        rows = [[name, f"{count.estimate:,.0f}"] for name, count in status.counts.items()]
        return aligned([["class", "images, by the model"], *rows]).split("\n")
    rows = [
        [name, f"{count.estimate:,.0f}", f"{count.low:,.0f} to {count.high:,.0f}"]
        for name, count in status.counts.items()
    ]
    return aligned([["class", "images", "95% interval"], *rows]).split("\n")


def _listed(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield title
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if more := len(lines[_MOST_LISTED:]):
        yield f"  and {more:,} more, which --json lists"
