"""`ratta harvest`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ratta._base import limits
from ratta._cli import options
from ratta._encoders.runtime import Runtime


def harvest(
    index: options.IndexArgument,
    sources: Annotated[
        list[str], Argument(metavar="CAPTIONS...", help="Parquet, CSV or TSV lists of URLs and captions.")
    ],
    classes: options.Classes,
    synonyms: Annotated[
        Path | None, Option(metavar="FILE", help="JSON {class: [synonyms]}, or CSV rows: class, synonyms.")
    ] = None,
    max_per_class: Annotated[int, Option(min=0, help="Stop at this many images. 0 takes all.")] = 1000,
    min_size: Annotated[int, Option(min=0, help="The least width and height, in pixels.")] = 64,
    allow_private: Annotated[
        bool, Option("--allow-private", help="Also download from private and loopback addresses.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the matches.")] = False,
    as_json: options.Json = False,
    ray: options.Ray = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
) -> None:
    """Download and index the images whose caption names a class. Run it again to resume."""
    from ratta._index.cluster import connected
    from ratta._index.index import Index
    from ratta._inputs.classes.reader import read_classes
    from ratta._workflows.harvest import choosing, summary
    from ratta._workflows.harvest.client import DownloadRules
    from ratta._workflows.harvest.harvest import Harvest
    from ratta._workflows.harvest.lists import find_lists, read_list
    from ratta._workflows.harvest.synonyms import names_with_synonyms

    class_list = read_classes(classes)
    lists = find_lists(sources)
    names = names_with_synonyms(class_list, synonyms)
    rules = DownloadRules(
        allow_private, limits.DOWNLOAD_SECONDS.value, limits.DOWNLOAD_MB.value, int(limits.REDIRECTS.value)
    )
    next(read_list(lists[0]), None)  # A wrong file shows before the index is made.
    if dry_run:
        tally = choosing.count_matches(lists, names)
    else:
        with connected(ray) as cluster:
            opened = Index(index, Runtime(device, backend), model, create=True)
            run = Harvest(opened, names, rules, max_per_class or math.inf, min_size)
            tally = run.run(lists, cluster)
    if as_json:
        print(json.dumps(summary.as_json(tally, class_list.names)))
    else:
        print(summary.as_text(tally, class_list.names, dry_run))
    # Dead links are the rule on the web, so they are a failure only if nothing else came.
    fruitless = not dry_run and tally.matches.total() > 0 and not tally.images.total() + tally.done_before
    raise typer.Exit(1 if tally.broken_lists or fruitless else 0)
