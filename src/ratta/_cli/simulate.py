"""`ratta simulate`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ratta._base.errors import UsageError
from ratta._base.files import check_outputs, write_bytes
from ratta._base.text import aligned, printable
from ratta._base.work import log
from ratta._cli import bench, calls, options
from ratta._cli.project.progress import Recalls, read_recalls


def simulate(
    context: typer.Context,
    data: bench.Data,
    classes: bench.Classes = None,
    templates: options.Templates = None,
    budgets: Annotated[str, Option(help="Labels a class, as whole numbers between commas.")] = "0,1,2,5",
    goal: Annotated[
        float | None,
        Option(
            metavar="PERCENT", help="Count the looks that this goal of accuracy takes, in place of budgets."
        ),
    ] = None,
    recall: Recalls = None,
    seeds: bench.Seeds = 5,
    rivals: Annotated[bool, Option(help="Replay other learners and choosers too.")] = True,
    plot: Annotated[
        Path | None, Option(help="Draw accuracy against labels into this .png, .svg or .pdf file.")
    ] = None,
    limit: bench.Limit = None,
    as_json: options.Json = False,
    index: Annotated[
        str | None,
        Option("--index", metavar="INDEX", help="An index that has the images, to take their vectors from."),
    ] = None,
    root: bench.Root = None,
    split: bench.Split = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Replay labelling on labelled images, to see what labels buy or a goal costs. Run it again to resume."""
    rising = _read_budgets(budgets)
    recalls = read_recalls(recall or [])
    has_goal = goal is not None or bool(recalls)
    if has_goal and plot:
        raise UsageError("--plot draws accuracy against budgets, so it does not go with a goal")
    from ratta._outputs.reports import charts
    from ratta._research.bench.evaluate import Trial
    from ratta._workflows.simulation import tables
    from ratta._workflows.simulation.simulate import simulate, simulate_goal

    kind = plot.suffix[1:].lower() if plot else ""
    if plot and kind not in charts.FORMATS:
        raise UsageError(f"a plot is a .png, .svg or .pdf file, not {plot}")
    trial = Trial(data, calls.named(context), root, split)
    check_outputs([plot], trial.input_files())
    if has_goal:
        summary = simulate_goal(trial, goal, recalls, seeds, limit, rivals)
        rows, footnotes = tables.goal_rows(summary), tables.goal_footnotes(summary)
    else:
        summary = simulate(trial, rising, seeds, limit, rivals)
        rows, footnotes = tables.simulation_rows(summary), tables.footnotes(summary)
    if as_json:
        print(json.dumps(summary))
        for note in summary["notes"]:
            log.warning("%s", note)
    else:
        print(aligned(rows), "", sep="\n")
        print(*map(printable, footnotes), sep="\n")
    if plot:
        write_bytes(plot, charts.learning_curves(summary, kind))
    raise typer.Exit(1 if summary["unreadable"] else 0)


def _read_budgets(text: str) -> list[int]:
    try:
        budgets = sorted({int(each) for each in calls.listed(text)})
    except ValueError:
        budgets = []
    if not budgets or budgets[0] < 0:
        raise UsageError(f"--budgets takes whole numbers from 0 up, between commas, not {text!r}")
    return budgets
