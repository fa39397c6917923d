"""`geodet search`."""

import json
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.tables import print_table
from geodet.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

REBUILD_SECONDS = 3600
Item = dict[str, Any]
Look = Callable[["Connection"], list[Item]]


def search(
    place: Annotated[str, Argument(metavar="[DIR|URL]", help="A catalog, or its published copy.")] = "geodet-out",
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
    """Find runs in a results folder or a published copy, with no server."""
    from geodet.hrefs import from_user, is_remote, redact
    from geodet.index import items
    from geodet.index.selection import Query
    from geodet.publish.linked import is_copy
    from geodet.query import cql

    place = from_user(place)
    if not is_remote(place) and not Path(place).is_dir():
        raise InputError(place, "is not a folder", "Give the folder that `geodet run --out` wrote")
    if intersects and not intersects.lstrip().startswith("{"):
        intersects = _geojson_of_file(intersects)
    filters = [*items.one_of("collection", collections), *items.one_of("id", ids)]
    if where:
        filters.append(cql.parse(where))

    def look(connection: "Connection") -> list[Item]:
        for name in collections or ():
            items.collection(connection, name)
        selection = items.search(connection, Query(bbox, intersects, datetime, filters), sortby.split(","))
        return [items.document(row) for row in islice(chain.from_iterable(selection.batches(connection)), limit)]

    found = _in_copy(place, look) if is_copy(place) else _in_catalog(Path(place), look)
    if as_json:
        typer.echo(json.dumps({"type": "FeatureCollection", "features": found}))
    elif found:
        print_table(["collection", "run", "captured", "status", "found"], map(_row, found))
    else:
        typer.echo(f"No run in {redact(place)} matches.", err=True)


def _geojson_of_file(name: str) -> str:
    from geodet.vectors.read import LONLAT, read_vector
    from geodet.vectors.source import VectorSource

    if not name.strip():
        raise InputError("--intersects", "is blank", "Give a GeoJSON geometry or a vector file")
    shapes = read_vector(VectorSource.of(name)).to_crs(LONLAT)
    return json.dumps(shapes.make_valid().union_all().__geo_interface__)


def _in_catalog(folder: Path, look: Look) -> list[Item]:
    from geodet.index.live import Index, NotReadyError

    index = Index(folder)
    index.refresh()
    try:
        with index.reading() as connection:
            found = look(connection)
    except NotReadyError:  # The search met damage in the index, which is being built anew.
        index.catch_up(wait=REBUILD_SECONDS)
        with index.reading() as connection:
            found = look(connection)
    for item in found:
        _make_absolute(item, str(folder.resolve() / item["collection"] / item["id"] / "item.json"))
    return found


def _in_copy(place: str, look: Look) -> list[Item]:
    """An index in the copy would hold every building, and outlast their withdrawal."""
    from geodet.hrefs import is_remote, redact
    from geodet.index.listed import index_of
    from geodet.publish.linked import linked_items

    linked = linked_items(place if is_remote(place) else str(Path(place).resolve()))
    for href, item in linked.items():
        _make_absolute(item, redact(href))
    with index_of(linked) as connection:
        return look(connection)


def _make_absolute(item: Item, href: str) -> None:
    """`href` is the Item's own."""
    from geodet.hrefs import resolve

    for each in [*item["links"], *item["assets"].values()]:
        if each["href"].startswith(("./", "../")):
            each["href"] = resolve(href, each["href"])


def _row(item: Item) -> list[str]:
    properties = item["properties"]
    counts = ", ".join(f"{row['count']} {row['name']}" for row in properties["label:overviews"][0]["counts"])
    captured = properties["datetime"] if properties["geodet:dated"] else "unknown"
    return [item["collection"], item["id"], captured, properties["geodet:status"], counts]
