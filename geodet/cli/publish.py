"""`geodet publish`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from geodet.cli.exits import INTERRUPTED, PARTIAL
from geodet.cli.messages import echo_messages
from geodet.cli.progress import progress_bar


def publish(
    out: Annotated[str, Argument(metavar="DIR", help="The catalog that `geodet run --out` wrote.")],
    to: Annotated[str, Argument(metavar="FOLDER|s3://BUCKET/PREFIX", help="Where its copy is to be.")],
    collection: Annotated[str | None, Option(metavar="NAME", help="Only this collection. [default: all]")] = None,
    zones_only: Annotated[bool, Option("--zones-only", help="Only the counts by zone, and no building.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Copy a catalog to a folder or to S3 for others to read, sending only what changed."""
    from geodet.sharing import publishing

    try:
        with progress_bar() as progress:
            done = publishing.publish(out, to, collection, zones_only, progress)
    except KeyboardInterrupt:
        typer.echo("Stopped. The copy shows only whole runs. Repeat the command to finish it.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    echo_messages("Note", done.notes)
    echo_messages("EXPOSED", done.exposed)
    if as_json:
        typer.echo(json.dumps(asdict(done)))
    else:
        sent = f"{done.sent:,} sent ({done.sent_bytes / 1e6:,.1f} MB)"
        typer.echo(f"Files      {sent}, {done.unchanged:,} unchanged, {done.removed:,} removed")
        typer.echo(f"Catalog    {done.catalog}")
    if done.exposed:
        advice = "They are not this command's to remove: delete them, or publish the counts to another place."
        typer.echo(f"WARNING: the files above are still there, and may show where buildings are. {advice}", err=True)
        raise typer.Exit(PARTIAL)
