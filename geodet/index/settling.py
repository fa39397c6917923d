"""Applies the standing rule to the parts of a collection that the coming or going of some runs can have changed.

The rule is local, so a block of ground is settled from the sightings on and around it, and nothing else is read.
"""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import shapely
import sqlalchemy as sa
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, centres
from geodet.detect.places import NAMESAKE_M, STREET_M, grown, unbroken
from geodet.detect.standing import settle
from geodet.detect.verdict import REASONS, Verdict, area_m2
from geodet.index.bulk import in_chunks
from geodet.index.selection import Row, geometries
from geodet.index.spatial import NOWHERE, near, overlaps, place, ranges, shape_of
from geodet.index.tables import BUILDINGS, LAYERS, RUN_SHIFT, VISITS, of_run
from geodet.index.visits import stored_visit
from geodet.lonlat import near_meridian

BLOCK_ROWS = 100_000  # a block with more sightings is split, which keeps memory to some hundreds of megabytes
SMALLEST_BLOCK = 0.002  # degrees
MARGIN_M = 400  # enough for nearly every block; a longer chain of sightings has it widened

_c = BUILDINGS.c
_SIGHTING = [
    *(_c.key, _c.visit, _c.feature.label("building_id")),
    *(_c[f"model_{name}"].label(name) for name in ("class", "score", "found_in")),
    *(_c.standing, _c.removal, _c.piece.is_not(None).label("joined")),
    sa.func.coalesce(_c.piece, _c.geometry).label("geometry"),
]
_SIGHTINGS = sa.select(*_SIGHTING).where(_c.visit.is_not(None))
Mask = NDArray[np.bool_]


def settle_around(connection: sa.Connection, collection: str, changed: Sequence[Row]) -> None:
    """`changed` holds the `key`, `scene_id` and `geometry` of each visit that was added or removed."""
    if not changed:
        return
    doubtful = _doubtful_ground(connection, collection, changed)
    shapely.prepare(doubtful)
    for part in shapely.get_parts(doubtful):
        for block in _blocks(connection, collection, np.array(part.bounds), doubtful):
            _settle_block(connection, collection, block)
    _settle_blanks(connection, collection)


def _doubtful_ground(connection: sa.Connection, collection: str, changed: Sequence[Row]) -> shapely.Geometry:
    """Where a changed visit meets another, and all that another visit of the same scene saw."""
    places = sa.select(VISITS.c.geometry).where(VISITS.c.collection == collection)
    shapes = []
    for visit, own in zip(changed, geometries(changed), strict=True):
        others = places.where(VISITS.c.key != visit.key)
        if visit.scene_id:
            again = others.where(VISITS.c.scene_id == visit.scene_id, ~_same_run(visit.key))
            if repeats := connection.execute(again).all():
                shapes += [_widened(shape, NAMESAKE_M) for shape in (own, *geometries(repeats)) if shape]
        if own:
            around = _widened(own, NAMESAKE_M)
            neighbours = geometries(connection.execute(others.where(near(VISITS, around))).all())
            occupied = shapely.get_parts(shapely.union_all(neighbours))
            shapes += [around & _widened(shape, NAMESAKE_M) for shape in occupied]
    return shapely.union_all([shape for shape in shapes if not shape.is_empty])


def _same_run(visit: int) -> sa.ColumnElement[bool]:
    return of_run(VISITS, visit >> RUN_SHIFT)


def _widened(shape: shapely.Geometry, metres: float) -> shapely.Geometry:
    boxes = grown(shapely.bounds(shapely.get_parts(shape)), metres)
    return shapely.union_all([shape_of(box) for box in boxes])


def _blocks(connection: sa.Connection, collection: str, box: Floats, doubtful: shapely.Geometry) -> Iterator[Floats]:
    """The box, or those of its quarters that matter if it holds too much."""
    if not shapely.intersects(doubtful, shapely.box(*box)):
        return
    is_small = (box[2:] - box[:2]).max() <= SMALLEST_BLOCK
    if is_small or _count(connection, collection, shape_of(box)) <= BLOCK_ROWS:
        yield box
        return
    west, south, east, north = box
    lon, lat = (box[:2] + box[2:]) / 2
    for left, right in ((west, lon), (lon, east)):
        for bottom, top in ((south, lat), (lat, north)):
            yield from _blocks(connection, collection, np.array([left, bottom, right, top]), doubtful)


def _lookups(collection: str, shape: shapely.Geometry) -> Iterator[sa.ColumnElement[bool]]:
    """Between them, these select the sightings whose bounds meet the shape's. Each is one range of the index."""
    meets = _of(collection) & overlaps(BUILDINGS, shape)
    return (meets & _c.cell.between(*cells) for cells in ranges(shape))


def _of(collection: str) -> sa.ColumnElement[bool]:
    # Naming both values of `standing` lets the database go on to the next column of its index.
    return (_c.collection == collection) & _c.standing.in_([True, False])


def _count(connection: sa.Connection, collection: str, shape: shapely.Geometry) -> int:
    return sum(connection.scalar(sa.select(sa.func.count()).where(each)) or 0 for each in _lookups(collection, shape))


def _settle_block(connection: sa.Connection, collection: str, block: Floats) -> None:
    margin_m = MARGIN_M
    while True:
        loaded = grown(block[None], margin_m)[0]
        shape = shape_of(loaded)
        lookups = _lookups(collection, shape)
        rows = [row for each in lookups for row in connection.execute(_SIGHTINGS.where(each)).all()]
        if not rows:
            return
        table = _table(rows)
        verdict = _verdict(connection, collection, table, near(VISITS, shape))
        places = _places(table, meridian=(block[0] + block[2]) / 2)
        changed = _linked_to(_touch(places, block), verdict.links)
        affected = _with_their_streets(changed, block, places, verdict.links)
        consulted = _with_their_streets(affected, block, places, verdict.links)
        if _lie_within(grown(places[consulted], max(NAMESAKE_M, STREET_M) + 1), loaded):
            _record(connection, table, affected, verdict)
            return
        margin_m *= 2


def _settle_blanks(connection: sa.Connection, collection: str) -> None:
    """Footprints with no outline are on no block."""
    if rows := connection.execute(_SIGHTINGS.where(_of(collection), _c.cell == NOWHERE)).all():
        table = _table(rows)
        _record(connection, table, np.ones(len(table), bool), _verdict(connection, collection, table, sa.false()))


def _table(rows: Sequence[Row]) -> GeoDataFrame:
    table = pd.DataFrame(map(tuple, rows), columns=rows[0]._fields).drop(columns="geometry")
    return GeoDataFrame(table.astype({"score": float, "standing": bool, "joined": bool}), geometry=geometries(rows))


def _verdict(connection: sa.Connection, collection: str, table: GeoDataFrame, over: sa.ColumnElement[bool]) -> Verdict:
    """The rule's verdict, given the visits that are `over` the sightings, their own, and all of the same scenes."""
    visits = sa.select(VISITS).where(VISITS.c.collection == collection)
    found = {row.key: row for row in connection.execute(visits.where(over))}
    for keys in in_chunks(list(set(table["visit"].tolist()) - found.keys())):
        found |= {row.key: row for row in connection.execute(visits.where(VISITS.c.key.in_(keys)))}
    for scene_ids in in_chunks(list({row.scene_id for row in found.values()} - {""})):
        found |= {row.key: row for row in connection.execute(visits.where(VISITS.c.scene_id.in_(scene_ids)))}
    sightings = table.assign(visit=pd.Index(found).get_indexer(table["visit"]))
    return settle([stored_visit(row) for row in found.values()], lambda: [sightings])


def _places(table: GeoDataFrame, meridian: float) -> Floats:
    places = shapely.bounds(unbroken(table.geometry.to_numpy()))
    turn = near_meridian(centres(places), meridian) - centres(places)
    return places + np.hstack([turn, turn])


def _touch(places: Floats, box: Floats) -> Mask:
    return np.logical_and((places[:, :2] <= box[2:]).all(axis=1), (places[:, 2:] >= box[:2]).all(axis=1))


def _lie_within(places: Floats, box: Floats) -> bool:
    return bool((places[:, :2] >= box[:2]).all() and (places[:, 2:] <= box[2:]).all())


def _linked_to(start: Mask, links: Integers) -> Mask:
    reached = start.copy()
    while (onward := reached[links[:, 0]] != reached[links[:, 1]]).any():
        reached[links[onward]] = True
    return reached


def _with_their_streets(rows: Mask, block: Floats, places: Floats, links: Integers) -> Mask:
    """Those on the streets of the block and of these rows, and all that are linked to them."""
    boxes = np.vstack([block, places[rows]])
    around = np.hstack([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
    return _linked_to(_touch(places, grown(around[None], STREET_M + 1)[0]), links)


def _record(connection: sa.Connection, table: GeoDataFrame, affected: Mask, verdict: Verdict) -> None:
    """Write what has changed about the affected rows."""
    standing = ~table.index.isin(verdict.fallen.index)
    removal = _removals(verdict).reindex(table.index).fillna("")
    differs = (standing != table["standing"]) | (removal != table["removal"].fillna(""))
    fates = pd.DataFrame({"key": table["key"], "standing": standing, "removal": removal})[affected & differs]
    changes = [
        {"row": key, "standing": stands, "removal": reason or None}
        for key, stands, reason in fates.itertuples(index=False)
    ]
    if changes:
        connection.execute(BUILDINGS.update().where(_c.key == sa.bindparam("row")), changes)

    reshaped = affected & (table["joined"].to_numpy() | table.index.isin(list(verdict.outlines)))
    for row in np.flatnonzero(reshaped).tolist():
        _reshape(connection, int(table["key"].iloc[row]), table.geometry.iloc[row], verdict.outlines.get(row))
    changed_runs = np.unique(table["key"].to_numpy()[(affected & differs) | reshaped] >> RUN_SHIFT)
    for runs in in_chunks(changed_runs.tolist()):
        connection.execute(LAYERS.update().where(LAYERS.c.key.in_(runs)).values(counted=False))


def _removals(verdict: Verdict) -> "pd.Series[str]":
    removed = verdict.fallen[verdict.fallen["damage_removed"]].drop(columns="damage_removed")
    removed = removed.assign(reason=removed["why"].map(REASONS))
    return pd.Series(removed.to_json(orient="records", lines=True).split("\n")[: len(removed)], removed.index, "str")


def _reshape(connection: sa.Connection, key: int, piece: shapely.Geometry, joined: shapely.Geometry | None) -> None:
    """Give a sighting its joined outline, or give it back its own."""
    as_seen = sa.func.coalesce(_c.piece_properties, sa.cast(_c.properties, sa.Text))
    own = connection.execute(sa.select(as_seen).where(_c.key == key)).scalar_one()
    values = {name: column[0] for name, column in place(np.array([joined or piece])).items()}
    values["properties"] = json.loads(own)
    values["zone"] = None
    values["piece"] = piece.wkb if joined else None
    values["piece_properties"] = own if joined else None
    if joined:
        values["properties"]["area_m2"] = area_m2(joined)
    connection.execute(BUILDINGS.update().where(_c.key == key).values(values))
