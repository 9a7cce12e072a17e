"""`ratta review`."""

import os
import secrets
import webbrowser
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ratta._base.errors import RattaError
from ratta._base.work import log
from ratta._cli import calls, options

if TYPE_CHECKING:
    from socket import socket

_USUAL_PORT = 8765
"""A browser keeps unsent labels by port, so the same one is taken whenever it is free."""


def review(
    context: typer.Context,
    target: Annotated[str, Argument(metavar="FOLDER|FILE", help="A folder of images, or a project.")],
    classes: options.ClassesOrNone = None,
    templates: options.Templates = None,
    several: Annotated[bool, Option("--several", help="Let an image have several classes.")] = False,
    project: Annotated[
        Path | None, Option(metavar="FILE", help="The folder's project.  [default: FOLDER/labels.ratta]")
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"0 takes a free one.  [default: {_USUAL_PORT}, if free]")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="RATTA_TOKEN", help="Your own token, in place of the one in the printed address."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Accept this Host too, as from a proxy."),
    ] = None,
    detail: Annotated[
        bool, Option("--detail", help="Also describe small patches, to find small defects.")
    ] = False,
    bursts: Annotated[
        bool | None, Option("--bursts/--no-bursts", help="Take photos that are seconds apart as one event.")
    ] = None,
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
    """Label a folder of images to a goal, in a browser."""
    from ratta._server.gate import access_for
    from ratta._server.listening import run
    from ratta._server.review.app import build_app
    from ratta._server.review.tokens import lasting_token
    from ratta._workflows.review.opening import ReviewOptions, open_target
    from ratta._workflows.review.session import Review

    access = access_for(host, token, allow_host or ())
    asked = ReviewOptions(
        target=target,
        classes=classes,
        templates=tuple(templates or ()),
        several=several,
        detail=detail,
        bursts=bursts,
        file=project,
        model=model,
        runtime=calls.runtime(context),
        splitting=calls.splitting(context),
    )

    # Other accounts can read a browser's command line, so the token that goes there works only once.
    ticket = None if no_browser else secrets.token_urlsafe()

    def announce(url: str) -> None:
        shown = url if token else f"{url}?token={access.token}"
        log.info("Reviewing at %s (Ctrl+C stops it; every label is saved as you give it)", shown)
        if ticket:  # A browser in the terminal would otherwise hold up the server.
            Thread(target=webbrowser.open, args=[f"{url}?token={ticket}"], daemon=True).start()

    with _listener(host, port) as listener, closing(Review(*open_target(asked))) as opened:
        access = replace(access, token=token or lasting_token(opened.project.key))
        run(build_app(opened, access, ticket), listener, host, announce)
    if opened.is_working:
        # LanceDB's exit handler can deadlock with a thread that is still inside it. Every label is stored.
        os._exit(0)


def _listener(host: str, port: int | None) -> "socket":
    from ratta._server.listening import bound

    try:
        return bound(host, _USUAL_PORT if port is None else port)
    except RattaError:
        if port is not None:
            raise
        return bound(host, 0)
