"""The `geodet` entry point: registers the commands, and turns geodet's errors into one message and exit status 2."""

import importlib
import sys

import typer

from geodet.cli.review import review
from geodet.errors import GeodetError

# Each is a function of the same name in the module of the same name. An underscore keeps one from being a keyword.
COMMANDS = (
    "run",
    "demo",
    "inspect",
    "survey",
    "report",
    "serve",
    "search",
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


def main() -> None:
    try:
        app()
    except GeodetError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
