"""`geodet report`."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.exits import PARTIAL
from geodet.cli.tables import print_table

_SINCE = "Also list what changed after this time, such as that of the last report. UTC, unless it says otherwise."
_FORMAT = "geojson, kml, shp or all, beside gpkg, parquet and csv.  [default: all, for up to 50,000 buildings]"


def report(
    collection: Annotated[str, Argument(help="The event's collection.")],
    to: Annotated[str, Option(metavar="DIR", help="The folder to write in.")],
    zones: Annotated[str | None, Option(metavar="FILE", help="Count by these, in place of the runs' zones.")] = None,
    footprints: Annotated[str | None, Option(metavar="FILE", help="They give each zone's total of buildings.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help=_SINCE)] = None,
    scheme: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Add the terms of fema, copernicus, unosat, or your own table.")
    ] = None,
    where: Annotated[str | None, Option(metavar="CQL2", help="Only these, such as \"building = 'house'\".")] = None,
    title: Annotated[str | None, Option(help="The report's heading.")] = None,
    formats: Annotated[list[str] | None, Option("--format", metavar="NAME", help=_FORMAT)] = None,
    out: Annotated[str, Option(metavar="DIR", help="The results folder.")] = "geodet-out",
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Write an event's report, its table by zone, and its buildings for other agencies."""
    from geodet.report import report as write

    summary = write(
        collection,
        to,
        out=out,
        zones=zones,
        footprints=footprints,
        since=since,
        scheme=scheme,
        where=where,
        title=title,
        formats=formats or (),
    )
    if as_json:
        typer.echo(json.dumps(summary))
    else:
        print_summary(summary)
    if not formats and "buildings.kml" not in summary["files"]:
        typer.echo("Note: for this many buildings, GeoJSON, KML and a shapefile need --format.", err=True)
    changes = summary["changes"]
    if changes and datetime.fromisoformat(changes["since"]) > datetime.fromisoformat(summary["made"]):
        typer.echo("Note: --since is in the future, so nothing has changed. A time with no zone is UTC.", err=True)
    if summary["failed"]:
        typer.echo(
            f"Note: some inputs could not be read ({len(summary['failed']):,}): the report lists them.", err=True
        )
    if summary["problems"]:
        raise typer.Exit(PARTIAL)


def print_summary(summary: dict[str, Any]) -> None:
    estimates = summary["estimates"] or {}
    rows = []
    for name, count in summary["counts"].items():
        interval = "{value:,} ({low:,} to {high:,})".format(**estimates[name]) if name in estimates else ""
        rows.append([name, f"{count:,}", interval])
    print_table(["Class", "Buildings", "Estimate" if estimates else ""], rows)
    typer.echo(
        "\n" + (summary["estimates_cover"] or "The counts are unvalidated: no reviewed sample gives an interval.")
    )
    if changes := summary["changes"]:
        counts = [f"{count:,} {kind.replace('_', ' ')}" for kind, count in changes.items() if isinstance(count, int)]
        typer.echo(f"Since {changes['since']}: {', '.join(counts)}.")
    typer.echo(f"Wrote {', '.join(summary['files'])} in {summary['folder']}")
