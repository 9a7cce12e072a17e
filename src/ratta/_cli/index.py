"""`ratta index`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import ratta
from ratta._base.errors import ImageError
from ratta._base.text import aligned, printable
from ratta._base.work import counted, log
from ratta._cli import calls, index_upkeep, options
from ratta._cli.terminal import new_app
from ratta._encoders.runtime import Runtime

if TYPE_CHECKING:
    from ratta._index.adding import AddResult

app = new_app("Build and look after an index of unlabelled images.")

Detail = Annotated[bool, Option("--detail", help="Also describe small patches, to find small defects.")]


@app.command()
def add(
    context: typer.Context,
    index: options.IndexArgument,
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Images, tar shards, parquet files, folders and URLs.")
    ],
    ray: options.Ray = None,
    detail: Detail = False,
    bursts: Annotated[
        bool | None, Option("--bursts/--no-bursts", help="Take photos that are seconds apart as one event.")
    ] = None,
    burst_gap: Annotated[
        float | None, Option(metavar="SECONDS", help="The longest pause within a burst.  [default: 10]")
    ] = None,
    keep_deleted: Annotated[
        bool, Option("--keep-deleted", help="Keep the images whose files were deleted from the folders.")
    ] = False,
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
) -> None:
    """Add images, creating the index on first use. Run it again to resume, or to follow changes."""
    from ratta._index.sources import check_sources

    splitting = calls.splitting(context)
    check_sources(sources)  # Before a model is fetched.
    opened = ratta.Index(index, calls.runtime(context), model, create=True)
    result = opened.add(
        sources,
        **asdict(splitting),
        detail=detail,
        bursts=bursts,
        burst_gap=burst_gap,
        keep_deleted=keep_deleted,
        ray=ray,
    )
    _conclude(result, len(opened))


@app.command()
def fill(
    index: options.IndexArgument,
    detail: Detail = False,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Compute the features that an older index lacks. Run it again to resume."""
    result = ratta.Index.open(index, model=model, device=device, backend=backend).fill(detail=detail)
    print(f"Filled {counted(result.filled, 'image')}.")
    if result.failed:
        print(
            f"{counted(len(result.failed), 'image')} could not be read, and features are used only once "
            "every image has them. Add their folder again, or drop them with `ratta index remove`."
        )
    raise typer.Exit(1 if result.failed else 0)


@app.command()
def join(
    index: options.IndexArgument,
    table: Annotated[str, Argument(metavar="TABLE", help="A CSV, TSV or .xlsx file of metadata.")],
    site: Annotated[str, Option(metavar="COLUMN", help="The column that gives the site.")] = "site",
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of files or folders, if its title is unusual.")
    ] = None,
) -> None:
    """Take each image's site from a table, in place of its folder."""
    result = ratta.Index.open(index).join(table, site=site, by=by)
    print(f"Placed {counted(result.images, 'image')} at {counted(result.sites, 'site')}.")
    if result.unmatched:
        log.warning("%s nothing in the index.", counted(result.unmatched, "row names", "rows name"))


@app.command("import")
def import_vectors(
    index: options.IndexArgument,
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="clip-retrieval's folders, or databases of RA-TTA.")
    ],
    model: Annotated[str, Option(help="The model that made the vectors. The files do not record it.")],
) -> None:
    """Add embeddings that another tool computed, creating the index on first use."""
    from ratta._encoders.loading import load_encoder
    from ratta._index.importing import check_model, read_vector_files

    files = [file for source in sources for file in read_vector_files(source)]
    check_model(files, load_encoder(model, Runtime()))  # Before an index is made for the wrong model.
    opened = ratta.Index.open(index, create=True, model=model)
    rows = (row for file in files for row in file.rows())
    _conclude(opened.add_rows(rows, sum(len(file.vectors) for file in files)), len(opened))


def _conclude(result: "AddResult", size: int) -> None:
    others = {
        "already there": result.known,
        "moved": result.moved,
        "edited": result.edited,
        "deleted": result.deleted,
        "failed": len(result.failed),
    }
    details = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    print(f"Added {counted(result.added, 'image')}{details}. The index holds {size:,}.")
    raise typer.Exit(1 if result.failed else 0)


@app.command()
def info(index: options.IndexArgument, as_json: options.Json = False) -> None:
    """Show the number of images, the model and the format version."""
    opened = ratta.Index.open(index)
    facts = {"images": len(opened), "model": opened.model, "format_version": opened.format_version}
    lines = (f"{name}: {printable(str(value))}" for name, value in facts.items())
    print(json.dumps(facts) if as_json else "\n".join(lines))


@app.command()
def search(
    index: options.IndexArgument,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="What the images should show.")] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="Find images like this one.")] = None,
    top_k: Annotated[int, Option(min=1, help="How many to list.")] = 10,
    as_json: options.Json = False,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """List the images nearest to a text or to an image."""
    from ratta._inputs.files.folders import IMAGE_SUFFIXES, existing

    if image is None and text and text.lower().endswith(tuple(IMAGE_SUFFIXES)):
        image = text
        text = None
    opened = ratta.Index.open(index, model=model, device=device, backend=backend)
    try:
        matches = opened.search(text, image=image and existing(image), count=top_k)
    except ImageError as error:
        raise ImageError(f"{image}: {error}") from None
    if not matches:
        log.warning("The index is empty.")
    if as_json:
        print(json.dumps([asdict(match) for match in matches]))
        return
    for match in matches:
        print(f"{match.score:6.3f}  {printable(match.source)}")


for command in index_upkeep.COMMANDS:
    app.command()(command)


@app.command()
def coverage(
    context: typer.Context,
    index: options.IndexArgument,
    classes: options.Classes,
    templates: options.Templates = None,
    as_json: options.Json = False,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Show about how many images the index has of each class, weakest first."""
    from ratta._classifier.coverage import coverage
    from ratta._setup.setup import NamedSetup

    setup = NamedSetup(calls.named(context))
    texts = setup.texts()
    found = coverage(setup, texts)
    setup.report(texts.notes)
    rows = [
        ["class", "images", "verdict"],
        *([one.label, f"{one.support:.1f}", one.verdict] for one in found),
    ]
    print(json.dumps([asdict(one) for one in found]) if as_json else aligned(rows))
