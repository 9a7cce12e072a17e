"""`ratta classify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import ratta
from ratta import _methods
from ratta._cli import options
from ratta._settings import DEFAULT_TEMPLATE, Settings


def classify(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Image files and folders.")],
    classes: options.Classes,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    method: Annotated[
        str | None, Option(help=f"{', '.join(_methods.NAMES)}.  [default: the recommended one]")
    ] = None,
    top_k: Annotated[int | None, Option(min=1, help="Classes to list.  [default: 5; 1 in a table]")] = None,
    output_format: Annotated[
        Literal["table", "jsonl", "csv"] | None,
        Option("--format", help="[default: table, or what the suffix of -o says]"),
    ] = None,
    output: Annotated[Path | None, Option("-o", "--output", help="Write here, in place of stdout.")] = None,
    report: Annotated[Path | None, Option(help="Also write an HTML page of the evidence.")] = None,
    sort_into: Annotated[
        Path | None, Option(help="Copy each image into a folder here for its label.")
    ] = None,
    link: Annotated[bool, Option("--link", help="Make symbolic links in place of those copies.")] = False,
    examples: options.Examples = None,
    min_score: options.MinScore = 0,
    model: options.Model = None,
    device: options.Device = "auto",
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
    from ratta._batch import Batch, Outputs
    from ratta._classes import read_classes

    settings, class_list = options.settings(context), read_classes(classes)
    method = _methods.check_name(_methods.RECOMMENDED if method is None else method)
    outputs = Outputs(output, output_format, top_k, report, sort_into, link)
    batch = Batch(inputs, class_list.names, outputs, protected=[classes], not_inputs=[index, examples])
    classifier = ratta.Classifier(
        class_list,
        index,
        template=templates or DEFAULT_TEMPLATE,
        method=method,
        settings=settings,
        top_k=top_k or 5,
        model=model,
        device=device,
        examples=examples,
        min_score=min_score,
    )
    raise typer.Exit(bool(batch.run(classifier, method)))
