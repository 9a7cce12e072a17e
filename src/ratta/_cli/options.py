"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ratta._inputs.settings import DEFAULT_TEMPLATE
from ratta._setup import methods

_CLASSES = Option(
    "--classes",
    metavar="CLASSES",
    help='"cat,dog", a text or CSV file of names, or a JSON file {class: [descriptions]}.',
)
Classes = Annotated[str, _CLASSES]
ClassesOrNone = Annotated[str | None, _CLASSES]
IndexPath = Annotated[
    str | None, Option("--index", metavar="INDEX", help="The index of unlabelled images to retrieve from.")
]
IndexArgument = Annotated[str, Argument(metavar="INDEX", help="The index's folder, or an s3:// URL.")]
Ray = Annotated[
    str | None,
    Option(metavar="[ADDRESS]", help="Work on the Ray cluster at HOST:PORT, or on this machine's."),
]
Templates = Annotated[
    list[str] | None,
    Option(
        "--template",
        help=f'The prompt, with {{}} for the name. May be repeated.  [default: "{DEFAULT_TEMPLATE}"]',
    ),
]
Model = Annotated[
    str | None, Option(help="A hub name, a folder or open_clip:NAME. An existing index knows its own.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Backend = Annotated[
    str,
    Option(
        help="auto, torch (fp32), onnx, onnx-int8, onnx-fp32, openvino, or openvino- with bf16, int8 or fp32."
    ),
]
Compiled = Annotated[
    Path | None,
    Option("--classifier", metavar="FILE", help="A file from compile, in place of classes and index."),
]
Project = Annotated[
    Path | None,
    Option("--project", metavar="FILE", help="A project, in place of classes, index and examples."),
]
Method = Annotated[str | None, Option(help=f"{', '.join(methods.NAMES)}.  [default: the recommended one]")]
Examples = Annotated[
    Path | None,
    Option(metavar="LABELS", help="A few labelled images: class folders, or a CSV of image and label."),
]
MinScore = Annotated[float, Option(min=0, max=1, help="Give no label to an image that scores below this.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Bands = Annotated[
    str | None,
    Option(metavar="R,G,B", help="The bands to show, from 1; one for grey. An index records them."),
]
Range = Annotated[
    str | None,
    Option(
        "--range",
        metavar="LOW,HIGH",
        help="Black and white, in images of over 8 bits. An index records it.  [default: each image's own]",
    ),
]
Every = Annotated[
    float | None, Option(metavar="SECONDS", help="Read videos, a frame this often, and the pages of stacks.")
]
Pages = Annotated[bool, Option("--pages", help="Read every page of a TIFF stack.")]
Tiles = Annotated[int | None, Option(metavar="PIXELS", help="Cut each image into square tiles of this side.")]
Boxes = Annotated[Path | None, Option(metavar="FILE", help="Take the boxes of a COCO or MegaDetector file.")]
MinBoxScore = Annotated[
    float | None, Option(min=0, max=1, help="Pass over weaker boxes.  [default: the file's advice, or 0.2]")
]
BoxCategories = Annotated[
    str | None, Option(metavar="NAMES", help="Take only the boxes of these categories, between commas.")
]
PointSize = Annotated[
    int | None,
    Option(
        metavar="PIXELS", help="The side of the square around each point of a CoralNet table.  [default: 224]"
    ),
]
Raw = Annotated[bool, Option("--raw", help="Read the camera RAW files of a folder.")]

Preset = Annotated[
    Literal["fast", "paper"], Option(help="For ratta: 24 views pooled from one pass, or 100 real crops.")
]
Views = Annotated[int | None, Option(help="M: random views an image, in place of the usual number.")]
TopDescriptions = Annotated[int, Option(help="K_D: descriptions chosen for an image.")]
Neighbours = Annotated[int, Option(help="K_S: images retrieved for a class.")]
Percentile = Annotated[float, Option(help="p: the quantile over the views that scores a description.")]
MinGroup = Annotated[int, Option(help="Chosen descriptions that a class needs.")]
Regularisation = Annotated[float, Option(help="The entropy term of the transport solver.")]
Iterations = Annotated[int, Option(help="The most steps of the transport solver.")]
Tolerance = Annotated[float, Option(help="The error at which the transport solver stops.")]
Seed = Annotated[int, Option(help="Fixes the views and all else that is random.")]
EnsembleTemplates = Annotated[
    Path | None, Option(metavar="FILE", help="Templates for ensemble, one a line, in place of OpenAI's 80.")
]


def with_ray_address(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare --ray is given an empty one."""
    address = re.compile(r"auto|local|ray://.*|[^/]+:\d+")
    return [
        "--ray=" if argument == "--ray" and not address.fullmatch(following) else argument
        for argument, following in zip(arguments, [*arguments[1:], ""], strict=False)
    ]
