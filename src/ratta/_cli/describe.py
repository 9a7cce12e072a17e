"""`ratta describe`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ratta._base.files import check_outputs
from ratta._base.work import counted, log
from ratta._cli import options
from ratta._outputs.suffixes import check_suffix
from ratta._workflows.describe.local_model import DEFAULT_LLM, LocalModel
from ratta._workflows.describe.questions import COUNTS, Brief


def describe(
    classes: Annotated[str, Argument(metavar="CLASSES", help='"cat,dog", or a class file.')],
    output: Annotated[Path, Option("-o", "--output", help="The JSON file to write or to complete.")],
    llm: Annotated[
        str | None,
        Option(
            metavar="MODEL", help=f"The server's model, or a hub name or folder.  [default: {DEFAULT_LLM}]"
        ),
    ] = None,
    base_url: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="OPENAI_BASE_URL",
            help="An OpenAI-compatible server. Its key comes from OPENAI_API_KEY.",
        ),
    ] = None,
    domain: Annotated[str | None, Option(help='What the pictures are, such as "aerial photos".')] = None,
    question: Annotated[
        list[str] | None, Option(help="A question of your own, with {} for the name. May be repeated.")
    ] = None,
    style: Annotated[
        Literal["sentences", "attributes"], Option(help="Short attributes are for the method visdesc.")
    ] = "sentences",
    count: Annotated[
        int | None, Option(min=1, max=1000, help="For each class.  [default: 20 sentences, 8 attributes]")
    ] = None,
    concurrency: Annotated[int, Option(min=1, max=256, help="Requests to a server at once.")] = 8,
    device: options.Device = "auto",
) -> None:
    """Have a language model describe each class. Run it again to resume; your edits are kept."""
    from ratta._inputs.classes.reader import read_classes
    from ratta._workflows.describe.describe import LanguageModel
    from ratta._workflows.describe.describe import describe as run

    class_list = read_classes(classes)
    brief = Brief(style, count or COUNTS[style], domain, question or ())
    check_outputs([output])
    check_suffix(output, [".json"])
    if base_url:
        from ratta._workflows.describe.server_model import ServerModel

        model: LanguageModel = ServerModel(base_url, llm, concurrency)
    else:
        model = LocalModel(llm or DEFAULT_LLM, device)
    if not base_url and not llm:
        log.info("Using %s on this machine. It is small, and gets details wrong.", DEFAULT_LLM)
        log.info("A larger model does better: --base-url http://localhost:11434/v1 --llm NAME, for Ollama.")
    written, kept, short = run(class_list, output, model, brief)
    for name, found in short.items():
        log.warning(
            "%s: the model gave %s of the %d wanted.", name, counted(found, "usable description"), brief.count
        )
    others = f", and kept those of {counted(kept, 'class', 'classes')}" if kept else ""
    print(f"Wrote {counted(written, 'description')}{others}.")
    raise typer.Exit(0 in short.values())
