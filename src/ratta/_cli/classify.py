"""`ratta classify` and `ratta compile`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ratta._base.files import check_outputs
from ratta._base.work import counted
from ratta._cli import calls, options
from ratta._inputs.settings import Settings
from ratta._setup.methods import check_compilable


def classify(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Image files and folders.")],
    classes: options.ClassesOrNone = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    compiled: options.Compiled = None,
    project: options.Project = None,
    method: options.Method = None,
    top_k: Annotated[int | None, Option(min=1, help="Classes to list.  [default: 5; 1 in a table]")] = None,
    output_format: Annotated[
        Literal["table", "jsonl", "csv", "csv-excel", "xlsx"] | None,
        Option("--format", help="[default: table, or what the suffix of -o says]"),
    ] = None,
    output: Annotated[Path | None, Option("-o", "--output", help="Write here, in place of stdout.")] = None,
    report: Annotated[Path | None, Option(help="Also write an HTML page of the evidence.")] = None,
    sort_into: Annotated[
        Path | None, Option(help="Copy each image into a folder here for its label.")
    ] = None,
    link: Annotated[bool, Option("--link", help="Make symbolic links in place of those copies.")] = False,
    heatmaps: Annotated[
        Path | None, Option(metavar="DIR", help="Write a picture of where each answer was found.")
    ] = None,
    examples: options.Examples = None,
    min_score: options.MinScore = 0,
    speed: Annotated[
        Literal["exact", "fast", "fastest"],
        Option(
            help="For 200 images or more: let a small model answer those that it is sure of, or nearly all."
        ),
    ] = "exact",
    every: options.Every = None,
    pages: options.Pages = False,
    tiles: options.Tiles = None,
    boxes: options.Boxes = None,
    min_box_score: options.MinBoxScore = None,
    box_categories: options.BoxCategories = None,
    point_size: options.PointSize = None,
    raw: options.Raw = False,
    bands: options.Bands = None,
    value_range: options.Range = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    preset: options.Preset = Settings.preset,
    views: options.Views = None,
    top_descriptions: options.TopDescriptions = Settings.top_descriptions,
    neighbours: options.Neighbours = Settings.neighbours,
    percentile: options.Percentile = Settings.percentile,
    min_group: options.MinGroup = Settings.min_group,
    regularisation: options.Regularisation = Settings.regularisation,
    iterations: options.Iterations = Settings.iterations,
    tolerance: options.Tolerance = Settings.tolerance,
    seed: options.Seed = Settings.seed,
    ensemble_templates: options.EnsembleTemplates = None,
) -> None:
    """Classify images, and show the evidence."""
    from ratta._workflows.batch import Batch, Outputs

    call = calls.classifier_call(context)
    outputs = Outputs(output, output_format, top_k, report, sort_into, link, heatmaps)
    also_read = [ensemble_templates] if ensemble_templates else []
    batch = Batch(inputs, call.setup, outputs, also_read, calls.splitting(context))
    raise typer.Exit(1 if batch.run(call.build(), speed) else 0)


def compile_file(
    context: typer.Context,
    output: Annotated[Path, Option("-o", "--output", help="The file to write.")],
    classes: options.ClassesOrNone = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    project: options.Project = None,
    method: Annotated[
        str, Option(help="Methods between commas. The first is the file's default.")
    ] = "ratta-plus,ratta",
    examples: options.Examples = None,
    min_score: options.MinScore = 0,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    bands: options.Bands = None,
    value_range: options.Range = None,
    neighbours: Annotated[
        int, Option(help="The largest K_S that ratta will be run with.")
    ] = Settings.neighbours,
    thumbnails: Annotated[
        bool, Option("--thumbnails", help="Include small pictures of the images that the evidence cites.")
    ] = False,
) -> None:
    """Write one file that classifies without the index or the text tower."""
    methods = calls.listed(method)
    check_compilable(methods)
    calls.warn_of_ignored(context, methods)

    from ratta._classifier.choices import Choices
    from ratta._classifier.compiled import compile_classifier
    from ratta._outputs.suffixes import check_suffix

    check_suffix(output, [".classifier"])
    setup = calls.named_setup(context)
    check_outputs([output], setup.input_files())
    compile_classifier(
        setup, methods, Settings(neighbours=neighbours), Choices(min_score=min_score), output, thumbnails
    )
    megabytes = output.stat().st_size / 1e6
    print(f"Wrote {counted(len(setup.classes), 'class', 'classes')}, in {megabytes:,.1f} MB.")
