"""The `ratta` command. Commands parse, call the library and print; they import it late, to start quickly."""

import os
import sys
from typing import Annotated

import typer

import ratta
from ratta._base.errors import NO_ROOM, RattaError, UsageError, first_line
from ratta._base.files import writing_to
from ratta._cli import (
    bench,
    check,
    classify,
    demo,
    describe,
    export,
    harvest,
    index,
    options,
    project,
    review,
    serve,
    simulate,
)
from ratta._cli.terminal import fail, new_app, prepare_streams

app = new_app("Finish sorting an archive of images to a goal, for few looks, with proof.")
app.command()(review.review)
app.command()(demo.demo)
app.command()(classify.classify)
app.command()(check.check)
app.command("compile")(classify.compile_file)
app.command()(export.export)
app.add_typer(index.app, name="index")
app.add_typer(project.app, name="project")
app.command()(describe.describe)
app.command()(harvest.harvest)
app.command()(serve.serve)
app.command("eval")(bench.evaluate)
app.command()(simulate.simulate)
app.command()(bench.ablate)
app.command()(bench.sweep)
app.command()(bench.reproduce)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ratta {ratta.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _explained(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {first_line(error)}"
    if error.errno in NO_ROOM:
        return f"{first_line(error)}, on the drive of the output or of the folder for temporary files"
    return first_line(error)


def main(arguments: list[str] | None = None) -> None:
    # The hub's client would describe this machine in its requests.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("LANCEDB_LOG", "off")
    # Idle torch threads would spin on the cores that OpenVINO is using.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    prepare_streams()
    try:
        try:
            app(options.with_ray_address(sys.argv[1:] if arguments is None else arguments), prog_name="ratta")
        finally:
            with writing_to("standard output"):
                sys.stdout.flush()
    except RattaError as error:
        fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python would try stdout again as it exits.
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        fail(_explained(error), 1)
    except MemoryError:
        fail("out of memory", 1)
