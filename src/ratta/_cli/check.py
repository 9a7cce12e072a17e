"""`ratta check`."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ratta._base import limits
from ratta._base.errors import UsageError
from ratta._base.files import check_outputs
from ratta._base.text import aligned, printable
from ratta._base.work import log
from ratta._cli import calls, options

_ROWS_SHOWN = 10


def check(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(metavar="FOLDER...", help="The new images.")],
    compiled: options.Compiled = None,
    project: options.Project = None,
    classes: options.ClassesOrNone = None,
    index: options.IndexPath = None,
    as_json: options.Json = False,
    report: Annotated[
        Path | None, Option(help="Also write an HTML page of the least familiar images.")
    ] = None,
    every: options.Every = None,
    pages: options.Pages = False,
    tiles: options.Tiles = None,
    raw: options.Raw = False,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Say whether new images have drifted from the archive. It exits with 1 if they have."""
    from ratta._inputs.files.folders import ImageFiles
    from ratta._inputs.files.splitting import Splitter
    from ratta._outputs.reports.evidence import write_report
    from ratta._outputs.suffixes import PAGES, check_suffix
    from ratta._workflows import checking

    call = calls.classifier_call(context)
    setup = call.setup
    splitting = calls.splitting(context)
    files = ImageFiles(inputs, exclude=list(setup.input_folders()), kinds=splitting.kinds)
    if not len(files):
        raise UsageError(f"found no images in {', '.join(inputs)}")
    check_suffix(report, PAGES)
    check_outputs([report], setup.input_files(), files)

    classifier = call.build()
    found = checking.check(classifier, files, Splitter(splitting, files, setup.rendering))
    if as_json:
        print(json.dumps(found.to_dict()))
    else:
        least = islice(found.distances.items(), _ROWS_SHOWN)
        rows = [[printable(name), f"{distance:.2f}"] for name, distance in least]
        print(found.verdict, found.advice, sep="\n")
        if rows:
            print("", aligned([["least familiar", "distance (over 1 is unfamiliar)"], *rows]), sep="\n")
    if report:
        shown = list(classifier.predict_many(islice(found.least_familiar, int(limits.REPORT_IMAGES.value))))
        notes = [found.verdict, found.advice]
        write_report(report, shown, setup.thumbnails, classifier.facts(), notes, setup.rendering)
        log.info("Wrote the report to %s.", report)
    raise typer.Exit(1 if found.drift.drifted or found.unreadable else 0)
