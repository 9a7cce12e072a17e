"""`ratta eval`, `ablate`, `sweep` and `reproduce`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from ratta._base.errors import UsageError
from ratta._base.files import check_outputs, write_bytes
from ratta._base.text import aligned, printable
from ratta._base.work import log
from ratta._cli import calls, options
from ratta._inputs.settings import Settings

if TYPE_CHECKING:
    from ratta._research.bench.bench import Bench
    from ratta._research.bench.studies import Arm

Data = Annotated[
    str,
    Argument(metavar="DATA", help="Class folders, a CSV of path and label, parquet, or a benchmark's name."),
]
Classes = Annotated[
    str | None, Option("--classes", metavar="CLASSES", help="As for classify.  [default: the labels in DATA]")
]
Root = Annotated[Path | None, Option(help="The folder that holds the benchmarks, when DATA names one.")]
Split = Annotated[
    str | None, Option(help="Splits of DATA between commas, or all.  [default: test, or else validation]")
]
Limit = Annotated[
    int | None, Option(min=1, help="Use a seeded sample of this size, spread over the classes.")
]
Percentile = Annotated[float | None, Option(help="p.  [default: 0.75; 0.9 for the ImageNet benchmarks]")]
Seeds = Annotated[int, Option(min=1, help="How many runs, each with the next seed.")]
Plot = Annotated[Path | None, Option(help="Draw the table into this .png, .svg or .pdf file.")]


def evaluate(
    context: typer.Context,
    data: Data,
    classes: Classes = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    method: Annotated[
        str | None, Option(help="Names between commas, or all.  [default: zero-shot, text and ratta's own]")
    ] = None,
    reference: Annotated[str | None, Option(help="Compare with this.  [default: text, or the first]")] = None,
    limit: Limit = None,
    as_json: options.Json = False,
    predictions: Annotated[Path | None, Option(help="Write every answer here: CSV, xlsx or JSONL.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page with charts and confusions.")] = None,
    examples: options.Examples = None,
    root: Root = None,
    split: Split = None,
    bands: options.Bands = None,
    value_range: options.Range = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    preset: options.Preset = Settings.preset,
    views: options.Views = None,
    top_descriptions: options.TopDescriptions = Settings.top_descriptions,
    neighbours: options.Neighbours = Settings.neighbours,
    percentile: Percentile = None,
    seed: options.Seed = Settings.seed,
    ensemble_templates: options.EnsembleTemplates = None,
) -> None:
    """Measure methods on labelled images. Run it again to resume."""
    from ratta._outputs.formats import RECORD_SUFFIXES, write_records
    from ratta._outputs.suffixes import PAGES, check_suffix
    from ratta._research.bench import tables
    from ratta._research.bench.evaluate import choose_methods, compare

    makers, reference = choose_methods(method, reference)
    calls.warn_of_ignored(context, list(makers), used=["seed"])
    check_suffix(predictions, RECORD_SUFFIXES)
    check_suffix(report, PAGES)
    bench = _bench(context, outputs=[predictions, report])
    comparison = compare(bench, makers, reference)
    _show(comparison.summary, tables.comparison_rows(comparison.summary), as_json)
    if predictions:
        write_records(predictions, comparison.predictions())
    if report:
        from ratta._research.bench.comparison import write_comparison

        write_comparison(report, comparison, bench.files, bench.setup.rendering)
        log.info("Wrote the report to %s.", report)
    raise typer.Exit(1 if bench.unreadable else 0)


def ablate(
    context: typer.Context,
    data: Data,
    classes: Classes = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    seeds: Seeds = 1,
    plot: Plot = None,
    limit: Limit = None,
    as_json: options.Json = False,
    root: Root = None,
    split: Split = None,
    bands: options.Bands = None,
    value_range: options.Range = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    preset: options.Preset = Settings.preset,
    views: options.Views = None,
    seed: options.Seed = Settings.seed,
) -> None:
    """Take RA-TTA apart, as Table 3 of its paper does."""
    from ratta._research.bench.studies import ablation_arms

    _study(context, "variant", ablation_arms(_settings(context)), seeds, plot, as_json)


def sweep(
    context: typer.Context,
    data: Data,
    setting: Annotated[
        Literal["views", "top-descriptions", "neighbours", "percentile", "database"],
        Option(help="What to vary. The database's size is in percent."),
    ],
    values: Annotated[str | None, Option(help="Numbers between commas.  [default: a usual range]")] = None,
    classes: Classes = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    method: Annotated[str, Option(help="Another method can sweep the database.")] = "ratta",
    seeds: Seeds = 1,
    plot: Plot = None,
    limit: Limit = None,
    as_json: options.Json = False,
    root: Root = None,
    split: Split = None,
    bands: options.Bands = None,
    value_range: options.Range = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    preset: options.Preset = Settings.preset,
    views: options.Views = None,
    seed: options.Seed = Settings.seed,
) -> None:
    """Vary one setting of RA-TTA, as Figure 5 and Appendix E.4 of its paper do."""
    from ratta._research.bench.studies import sweep_arms

    arms = sweep_arms(setting, values, method, _settings(context))
    calls.warn_of_ignored(context, [method], used=["seed"])
    _study(context, setting, arms, seeds, plot, as_json)


def reproduce(
    context: typer.Context,
    root: Annotated[Path, Option(help="The folder that holds the benchmarks.")],
    descriptions: Annotated[Path, Option(help="The folder of the authors' CuPL_prompts_NAME.json files.")],
    indexes: Annotated[Path, Option(help="A folder with a NAME.index for each benchmark.")],
    sets: Annotated[str, Option(help="Benchmarks between commas.  [default: all 17]")] = "",
    method: Annotated[str, Option(help="Methods between commas.  [default: the paper's 11]")] = "",
    limit: Limit = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    views: options.Views = None,
    seed: options.Seed = Settings.seed,
    ensemble_templates: options.EnsembleTemplates = None,
) -> None:
    """Rerun Tables 1 and 2 of the paper, beside its figures. Run it again to resume."""
    from ratta._research.bench import tables
    from ratta._research.bench.reproduce import Reproduction

    settings = calls.settings(context, Settings(preset="paper"))
    job = Reproduction(root, descriptions, indexes, settings, limit, calls.runtime(context))
    summaries = {}
    for title, summary in job.run(calls.listed(sets), calls.listed(method)):
        summaries[title] = summary
        for line in tables.footnotes(summary):
            log.info("%s: %s", title, line)
    if as_json:
        print(json.dumps(summaries))
    else:
        shifts = {
            title: each for title, each in summaries.items() if each["run"]["settings"]["regime"] == "shift"
        }
        _show_table(1, {title: each for title, each in summaries.items() if title not in shifts})
        _show_table(2, shifts)
    raise typer.Exit(any(summary["unreadable"] for summary in summaries.values()))


def _show_table(number: int, summaries: dict[str, dict[str, Any]]) -> None:
    from ratta._research.bench import tables

    if summaries:
        models = ", ".join(sorted({summary["run"]["model"] for summary in summaries.values()}))
        print(f"Table {number}: top-1 with {printable(models)} [published, with CLIP ViT-B/16]")
        print(aligned(tables.reproduction_rows(summaries)), end="\n\n")


def _settings(context: typer.Context) -> Settings:
    from ratta._research.bench.evaluate import default_settings

    return calls.settings(context, default_settings(context.params["data"], context.params["root"]))


def _bench(context: typer.Context, outputs: list[Path | None]) -> "Bench":
    from ratta._research.bench.evaluate import Trial

    given = context.params
    trial = Trial(given["data"], calls.named(context), given["root"], given["split"])
    check_outputs(outputs, trial.input_files(), filter(None, [given.get("ensemble_templates")]))
    return trial.bench(_settings(context), given["limit"])


def _study(
    context: typer.Context, varied: str, arms: "list[Arm]", seeds: int, plot: Path | None, as_json: bool
) -> None:
    from ratta._outputs.reports import charts
    from ratta._research.bench import tables
    from ratta._research.bench.studies import study

    if plot and plot.suffix[1:].lower() not in charts.FORMATS:
        raise UsageError(f"a plot is a .png, .svg or .pdf file, not {plot}")
    if not context.params["index"]:
        raise UsageError("this studies retrieval, so it needs --index")
    summary = study(_bench(context, outputs=[plot]), varied, arms, seeds)
    _show(summary, tables.study_rows(summary), as_json)
    if plot:
        write_bytes(plot, charts.study_chart(summary, plot.suffix[1:].lower()))
    raise typer.Exit(1 if summary["unreadable"] else 0)


def _show(summary: dict[str, Any], rows: list[list[str]], as_json: bool) -> None:
    from ratta._research.bench import tables

    if as_json:
        print(json.dumps(summary))
        for note in summary["notes"]:
            log.warning("%s", note)
    else:
        print(aligned(rows), "", *map(printable, tables.footnotes(summary)), sep="\n")
