"""`ratta export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ratta._base.work import counted
from ratta._cli import calls, options


def export(
    context: typer.Context,
    output: Annotated[Path, Option("--onnx", metavar="OUT", help="The file to write.")],
    compiled: options.Compiled = None,
    project: options.Project = None,
    classes: options.ClassesOrNone = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    examples: options.Examples = None,
    method: Annotated[
        str | None, Option(help="ratta-plus, text or zero-shot.  [default: the file's first, or ratta-plus]")
    ] = None,
    min_score: options.MinScore = 0,
    unfamiliar: Annotated[
        bool, Option("--unfamiliar", help="Add an output that says whether an image is unlike the archive.")
    ] = False,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Write one ONNX file, from pixels to probabilities, that runs without ratta."""
    from ratta._outputs.suffixes import check_suffix

    check_suffix(output, [".onnx"])
    call = calls.classifier_call(context)

    from ratta._workflows.onnx_export.exporting import export_onnx

    export_onnx(*call, output, unfamiliar)
    megabytes = output.stat().st_size / 1e6
    classified = counted(len(call.setup.classes), "class", "classes")
    print(f"Wrote {classified} with {call.method}, in {megabytes:,.1f} MB.")
