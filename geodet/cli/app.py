"""The `geodet` entry point: registers the commands, and turns geodet's errors into one message and exit status 2."""

import importlib
import sys
from itertools import pairwise

import typer

from geodet.cli.exits import REFUSED
from geodet.cli.review import review
from geodet.errors import GeodetError
from geodet.hrefs import refuse_url_as_out

# Each is a function of the same name in the module of the same name. An underscore keeps one from being a keyword.
COMMANDS = (
    "run",
    "demo",
    "inspect",
    "survey",
    "report",
    "serve",
    "search",
    "publish",
    "models",
    "pretrain",
    "train",
    "evaluate",
    "export",
    "import_",
)

app = typer.Typer(
    help="Find damaged buildings in post-disaster imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for name in COMMANDS:
    app.command(name.rstrip("_"))(getattr(importlib.import_module(f"geodet.cli.{name}"), name))
app.add_typer(review, name="review")


def _refuse_urls_as_destinations(arguments: list[str]) -> None:
    """For every command at once. Each would otherwise make a local folder called `s3:`."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    for option, value in pairwise(words):
        if option in ("--out", "--to"):
            refuse_url_as_out(value, option)


def main() -> None:
    try:
        _refuse_urls_as_destinations(sys.argv[1:])
        app()
    except GeodetError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(REFUSED)
