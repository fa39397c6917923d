"""Prints notes and failures on standard error."""

from collections.abc import Sequence

import typer

MOST_LISTED = 20


def echo_messages(label: str, messages: Sequence[str]) -> None:
    for message in messages[:MOST_LISTED]:
        typer.echo(f"{label}: {message}", err=True)
    if len(messages) > MOST_LISTED:
        typer.echo(f"{label}: {len(messages) - MOST_LISTED:,} more, which --json lists", err=True)
