"""A project's status, for people."""

from collections.abc import Iterator

from ratta._base.text import aligned, printable
from ratta._base.work import counted
from ratta._project.estimates import Estimate
from ratta._project.statement import rounded_down, rounded_up
from ratta._project.status import Progress, Status

_MOST_LISTED = 10
_MOST_CLASSES = 30
_CLASSES_OF_A_SITE = 3


def status_text(status: Status) -> str:
    parts = [
        _headline(status),
        (f"Warning: {warning}" for warning in status.warnings),
        _audit(status),
        _classes(status),
        _sites(status),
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
        [status.statement] if status.goal and status.goal.met else [],
    ]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in parts)))


def goal_text(goal: Progress) -> str:
    wanted = [f"{goal.accuracy:g}% of the labels right"] if goal.accuracy else []
    wanted += [f'{figure:g}% of "{name}" found' for name, figure in goal.recall.items()]
    level = f", at level {goal.level}" if goal.level else ""
    state = "Met" if goal.met else f"About {counted(goal.looks_left, 'look')} left"
    return f"Goal: {', and '.join(wanted)}{level}. {state}, after {counted(goal.looks, 'look')}."


def _headline(status: Status) -> Iterator[str]:
    if overall := status.overall:
        labels = counted(status.events, "burst") if status.events else counted(status.images, "label")
        whole = f"Whole archive: {overall.estimate:.1f}% of {labels} right"
        if status.accuracy is None and overall.low < overall.high:
            yield f"{whole}, by the model's own forecast. Only {rounded_down(overall.low)}% is certain."
        else:
            yield f"{whole} (95% interval {_bounds(overall)})."
    if majority := status.majority:
        line = f'Always answering "{majority.label}" would score about {majority.share:.1f}%.'
        if missed := majority.missed:
            line += (
                f" Of about {majority.others:,.0f} other images, about {missed.estimate:,.0f} are missed "
                f"and given that class ({missed.low:,.0f} to {missed.high:,.0f})."
            )
        yield line
    if status.goal:
        yield goal_text(status.goal)
    yield status.advice


def _audit(status: Status) -> Iterator[str]:
    unchecked = f" Nobody looked at {status.unchecked:,} of them." if status.unchecked else ""
    yield (
        f"{counted(status.images, 'image')}, {status.labelled:,} labelled: "
        f"{status.taught:,} to teach and {status.audited:,} to audit.{unchecked}"
    )
    if status.waiting:
        yield f"The audit waits for {counted(status.waiting, 'image')}; `ratta project release` frees them."
    if accuracy := status.accuracy:
        yield f"Accuracy on the untaught images: {accuracy.estimate:.1f}% (95% interval {_bounds(accuracy)})."
        if status.audits_needed and not status.goal:
            more = counted(status.audits_needed, "more audit")
            yield f"A margin of {status.margin:g} points needs about {more}."
    elif not status.goal:
        yield "Accuracy is unknown until there is an audit: see `ratta project goal` or `next --audit`."


def _classes(status: Status) -> Iterator[str]:
    """A long list is cut to the commonest classes, and those that have a goal."""
    by_count = sorted(status.counts, key=lambda name: -status.counts[name].estimate)
    shown = {*by_count[:_MOST_CLASSES], *(status.goal.recall if status.goal else ())}
    names = [name for name in (by_count if by_count[_MOST_CLASSES:] else status.counts) if name in shown]
    unit = "bursts" if status.events else "images"
    rows = [["class", f"{unit}, by the model"]]
    if status.accuracy:
        rows = [["class", unit, "95% interval", "share, %", "precision, %", "recall, %"]]
    for name in names:
        count, figures = status.counts[name], status.classes[name]
        more = [
            f"{count.low:,.0f} to {count.high:,.0f}",
            *map(_share, (figures.prevalence, figures.precision, figures.recall)),
        ]
        rows.append([name, f"{count.estimate:,.0f}", *(more if status.accuracy else ())])
    yield from aligned(rows).split("\n")
    if hidden := len(by_count) - len(names):
        yield f"and {counted(hidden, 'more class', 'more classes')}, which --json lists"


def _sites(status: Status) -> Iterator[str]:
    if not status.sites:
        return
    rows = [["site", "images", "labelled", "audited", "right, %", "commonest classes"]]
    for name, site in status.sites.items():
        commonest = sorted(site.counts.items(), key=lambda each: -each[1].estimate)[:_CLASSES_OF_A_SITE]
        counts = (
            f"{label} {count.estimate:,.0f} ({count.low:,.0f} to {count.high:,.0f})"
            for label, count in commonest
        )
        sizes = (f"{size:,}" for size in (site.images, site.labelled, site.audited))
        rows.append([name, *sizes, _share(site.overall), ", ".join(counts)])
    yield from aligned(rows).split("\n")
    for name, site in status.sites.items():
        if site.is_worse:
            yield f'The model does worse at "{name}" than at the other sites. Label more of its images.'


def _share(share: Estimate | None) -> str:
    return f"{share.estimate:.0f} ({_bounds(share)})" if share else "-"


def _bounds(share: Estimate) -> str:
    return f"{rounded_down(share.low)} to {rounded_up(share.high)}"


def _listed(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield title
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if more := len(lines[_MOST_LISTED:]):
        yield f"  and {more:,} more, which --json lists"
