"""`geodet search`."""

import json
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.tables import print_table
from geodet.errors import InputError

REBUILD_SECONDS = 3600


def search(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="The results folder.")] = Path("geodet-out"),
    collections: Annotated[list[str] | None, Option("--collection", help="Only this collection.")] = None,
    ids: Annotated[list[str] | None, Option("--id", help="Only this run.")] = None,
    bbox: Annotated[str | None, Option(help="WEST,SOUTH,EAST,NORTH in degrees.")] = None,
    intersects: Annotated[str | None, Option(help="A GeoJSON geometry, or any vector file.")] = None,
    datetime: Annotated[str | None, Option(help="A date or time, or START/END with .. for an open end.")] = None,
    where: Annotated[str | None, Option("--filter", help='CQL2, such as "geodet:destroyed > 10".')] = None,
    sortby: Annotated[str, Option(help="Properties with commas between; -name descends.")] = "-datetime",
    limit: Annotated[int | None, Option(min=1, help="The most runs to list.  [default: all]")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the STAC Items.")] = False,
) -> None:
    """Find runs in a results folder, with no server."""
    from geodet.index import items
    from geodet.index.live import Index, NotReadyError
    from geodet.index.selection import Query
    from geodet.query import cql

    if not folder.is_dir():
        raise InputError(folder, "is not a folder", "Give the folder that `geodet run --out` wrote")
    if intersects and not intersects.lstrip().startswith("{"):
        from geodet.vectors.read import read_vector
        from geodet.vectors.source import VectorSource

        intersects = json.dumps(
            read_vector(VectorSource.of(intersects)).to_crs(4326).make_valid().union_all().__geo_interface__
        )
    filters = [
        *items.one_of("collection", collections),
        *items.one_of("id", ids),
        *([cql.parse(where)] if where else []),
    ]
    index = Index(folder)

    def look() -> list[dict[str, Any]]:
        with index.reading() as connection:
            for name in collections or ():
                items.collection(connection, name)
            selection = items.search(connection, Query(bbox, intersects, datetime, filters), sortby.split(","))
            return [items.document(row) for row in islice(chain.from_iterable(selection.batches(connection)), limit)]

    index.refresh()
    try:
        found = look()
    except NotReadyError:  # The search met damage in the index, which is being built anew.
        index.catch_up(wait=REBUILD_SECONDS)
        found = look()
    for item in found:
        for each in [*item["links"], *item["assets"].values()]:
            if each["href"].startswith(("./", "../")):
                each["href"] = str((folder / item["collection"] / item["id"] / each["href"]).resolve())
    if as_json:
        typer.echo(json.dumps({"type": "FeatureCollection", "features": found}))
    elif found:
        print_table(["collection", "run", "captured", "status", "found"], map(_row, found))
    else:
        typer.echo(f"No run in {folder} matches.", err=True)


def _row(item: dict[str, Any]) -> list[str]:
    properties = item["properties"]
    counts = ", ".join(f"{row['count']} {row['name']}" for row in properties["label:overviews"][0]["counts"])
    captured = properties["datetime"] if properties["geodet:dated"] else "unknown"
    return [item["collection"], item["id"], captured, properties["geodet:status"], counts]
