"""`ratta serve`."""

from typing import Annotated

import typer
from typer import Option

from ratta._base.errors import UsageError
from ratta._base.extras import require
from ratta._cli import calls, options
from ratta._inputs.settings import Settings


def serve(
    context: typer.Context,
    classes: options.ClassesOrNone = None,
    index: options.IndexPath = None,
    templates: options.Templates = None,
    compiled: options.Compiled = None,
    project: options.Project = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="RATTA_TOKEN", help="What clients must send as Authorization: Bearer.")
    ] = None,
    no_token: Annotated[bool, Option("--no-token", help="Serve other machines with no token.")] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Accept this Host too, as from a proxy. Needs a token.")
    ] = None,
    max_queue: Annotated[int, Option(min=1, help="Images that may wait. More get 503.")] = 64,
    reload_seconds: Annotated[
        float,
        Option(min=0, max=86_400, help="How often to take in changes to the index or project. 0 is never."),
    ] = 60,
    method: options.Method = None,
    top_k: Annotated[int, Option(min=1, help="Classes to list.")] = 5,
    examples: options.Examples = None,
    min_score: options.MinScore = 0,
    bands: options.Bands = None,
    value_range: options.Range = None,
    model: options.Model = None,
    device: options.Device = "auto",
    backend: options.Backend = "auto",
    preset: options.Preset = Settings.preset,
) -> None:
    """Serve the classifier over HTTP, with a page for people."""
    require(
        "serve", "serve", "fastapi", "fastapi_offline", "uvicorn", "python_multipart", "prometheus_client"
    )
    from ratta._server.gate import access_for, is_loopback

    public_names = [name for name in (host, *(allow_host or ())) if not is_loopback(name)]
    if public_names and not (token or no_token):
        raise UsageError(f"other machines can reach {public_names[0]}; set RATTA_TOKEN, or pass --no-token")
    access = access_for(host, token, allow_host or ())

    from ratta._server.app import serve as run
    from ratta._server.service import Service

    call = calls.classifier_call(context)
    run(lambda: Service(call.build()), host, port, access, max_queue, reload_seconds)
