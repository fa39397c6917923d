"""The standing buildings as packed points, from which any part of an event is drawn or counted in milliseconds.

Buildings are packed in blocks of consecutive keys, so a block is of one run, and a review repacks only its own.
Each block is stored whole, and thinned for several zooms.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.index.selection import Row
from geodet.index.tables import BUILDINGS, METADATA, Key, of_run
from geodet.publish.fields import UNMATCHED

BLOCK = 4096  # keys: repacking so many takes some milliseconds
WORLD = 2**32  # units along the side of the Web Mercator square: one is under a centimetre
MAX_LATITUDE = 85.0511  # where Web Mercator ends
SQUARES = 96  # along a tile's side. A square is about a dot wide, so more dots would only hide each other
WHOLE = 14  # the zoom whose blocks hold every building
ZOOMS = (WHOLE, 12, 10, 8, 6)  # the others serve the next zoom out as well
PERCENTS = 101
_NOWHERE = 0  # the x and y of a footprint that has no outline
_KIND_BITS = 18
_PACKED = np.dtype([("x", "<u4"), ("y", "<u4"), ("kind", "<u2"), ("percent", "u1")])

DOTS = sa.Table(
    "index_dots",
    METADATA,
    sa.Column("key", Key, primary_key=True, autoincrement=False),  # the block's first key, plus the zoom
    sa.Column("collection", sa.Text),
    sa.Column("zoom", sa.Integer),
    *(sa.Column(side, sa.BigInteger) for side in ("min_x", "min_y", "max_x", "max_y")),
    sa.Column("kinds", sa.Text),
    sa.Column("packed", sa.LargeBinary),
    sa.Index("index_dots_place", "collection", "zoom", "min_x", "min_y", "max_x", "max_y"),
)


@dataclass(frozen=True, order=True)
class Kind:
    """All that the map tells apart, besides the score."""

    name: str
    is_unmatched: bool
    is_reviewed: bool


KIND_COLUMNS = [
    BUILDINGS.c["class"],
    sa.func.coalesce(BUILDINGS.c.found_in, "") == UNMATCHED,
    BUILDINGS.c.reviewer.is_not(None),
]


@dataclass(frozen=True)
class Dots:
    kinds: list[Kind]
    points: NDArray[Any]
    """`x` and `y` in the world's units from its top left corner, an index into `kinds`, and a `percent`."""

    def taken(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.kinds, self.points[rows])

    def placed(self) -> Self:
        return self.taken(self.points["x"] != _NOWHERE)

    def thinned(self, zoom: int) -> Self:
        """Keep the best score of each kind in each square, so that no filter ever hides a square that has a match."""
        across = SQUARES << zoom
        column = self.points["x"].astype(np.int64) * across // WORLD
        row = self.points["y"].astype(np.int64) * across // WORLD
        group, groups = pd.factorize((column * across + row) << _KIND_BITS | self.points["kind"])
        best = np.zeros(len(groups), np.int64)
        np.maximum.at(best, group, self.points["percent"].astype(np.int64) << 32 | np.arange(len(group)))
        return self.taken(best & 0xFFFFFFFF)

    def histograms(self) -> Integers:
        """(kinds, 101): how many have each percent."""
        bins = self.points["kind"].astype(np.int64) * PERCENTS + self.points["percent"]
        return np.bincount(bins, minlength=len(self.kinds) * PERCENTS).reshape(-1, PERCENTS)


def mercator(lonlat: Floats) -> Floats:
    """Web Mercator, as shares of the world's width from its top left corner."""
    latitude = np.radians(lonlat[:, 1].clip(-MAX_LATITUDE, MAX_LATITUDE))
    return np.column_stack([0.5 + lonlat[:, 0] / 360, 0.5 - np.arcsinh(np.tan(latitude)) / (2 * np.pi)])


def degrees(shares: Floats) -> Floats:
    """The inverse of `mercator`."""
    latitude = np.arctan(np.sinh((0.5 - shares[:, 1]) * 2 * np.pi))
    return np.column_stack([(shares[:, 0] - 0.5) * 360, np.degrees(latitude)])


def kinds_of(names: Sequence[str], unmatched: Sequence[Any], reviewed: Sequence[Any]) -> tuple[list[Kind], Integers]:
    """From the values of `KIND_COLUMNS`: the kinds that occur, and the index of each building's."""
    flags = list(zip(names, unmatched, reviewed, strict=True))
    numbers = {each: number for number, each in enumerate(sorted(set(flags)))}
    kinds = [Kind(name, bool(is_unmatched), bool(is_reviewed)) for name, is_unmatched, is_reviewed in numbers]
    return kinds, np.array([numbers[each] for each in flags], np.int64)


def percents(scores: Sequence[float | None]) -> Integers:
    """The highest whole percent that each score reaches. A building with no score passes every filter."""
    known = np.nan_to_num(np.array(scores, float), nan=1)
    return np.searchsorted(np.arange(1, PERCENTS) / 100, known, side="right")


def repack_run(connection: sa.Connection, collection: str, run: int) -> None:
    connection.execute(DOTS.delete().where(of_run(DOTS, run)))
    first = connection.scalar(sa.select(sa.func.min(BUILDINGS.c.key)).where(of_run(BUILDINGS, run)))
    last = connection.scalar(sa.select(sa.func.max(BUILDINGS.c.key)).where(of_run(BUILDINGS, run)))
    if first is not None:
        repack(connection, collection, [*range(first, last, BLOCK), last])


def repack(connection: sa.Connection, collection: str, keys: Iterable[int]) -> None:
    """Pack anew the blocks that hold these buildings."""
    c = BUILDINGS.c
    columns = sa.select(*KIND_COLUMNS, c.score, c.west, c.south, c.east, c.north, c.standing)
    for first in {key - key % BLOCK for key in keys}:
        last = first + BLOCK - 1
        connection.execute(DOTS.delete().where(DOTS.c.key.between(first, last)))
        rows = connection.execute(columns.where(c.key.between(first, last))).all()
        if standing := [row for row in rows if row[-1]]:
            stored = [{"collection": collection, "key": first + each["zoom"], **each} for each in _packed(standing)]
            connection.execute(DOTS.insert(), stored)


def _packed(rows: Sequence[Row]) -> Iterable[dict[str, Any]]:
    names, unmatched, reviewed, scores, *sides, _ = zip(*rows, strict=True)
    west, south, east, north = np.array(sides, float)
    is_cut_at_180 = east - west > 180
    middles = np.column_stack([np.where(is_cut_at_180, west, (west + east) / 2), (south + north) / 2])
    xy = np.nan_to_num((mercator(middles) * WORLD).clip(1, WORLD - 1), nan=_NOWHERE).astype(np.int64)

    points = np.empty(len(rows), _PACKED)
    points["x"], points["y"] = xy.T
    kinds, points["kind"] = kinds_of(names, unmatched, reviewed)
    points["percent"] = percents(scores)
    shared = dict(zip(("min_x", "min_y", "max_x", "max_y"), [*xy.min(0).tolist(), *xy.max(0).tolist()], strict=True))
    shared["kinds"] = json.dumps([[kind.name, kind.is_unmatched, kind.is_reviewed] for kind in kinds])
    dots = Dots(kinds, points)
    for zoom in ZOOMS:
        if zoom != WHOLE:
            dots = dots.thinned(zoom)
        yield {"zoom": zoom, "packed": dots.points.tobytes(), **shared}


def every_dot(connection: sa.Connection, collection: str, run: int | None = None) -> Dots:
    """One for each standing building."""
    return _read(connection, collection, run, DOTS.c.zoom == WHOLE)


def dots_in_tile(connection: sa.Connection, collection: str, run: int | None, x: int, y: int, z: int) -> Dots:
    """Thinned for the tile's zoom, which is `WHOLE` at most."""
    side = WORLD >> z
    left = x * side
    top = y * side
    c = DOTS.c
    meets = (c.max_x >= left) & (c.max_y >= top) & (c.min_x < left + side) & (c.min_y < top + side)
    dots = _read(connection, collection, run, (c.zoom == min(zoom for zoom in ZOOMS if zoom >= z)) & meets)
    inside = (dots.points["x"].astype(np.int64) // side == x) & (dots.points["y"].astype(np.int64) // side == y)
    return dots.taken(inside).thinned(z).placed()


def _read(connection: sa.Connection, collection: str, run: int | None, condition: sa.ColumnElement[bool]) -> Dots:
    statement = sa.select(DOTS.c.kinds, DOTS.c.packed).where(DOTS.c.collection == collection, condition)
    if run is not None:
        statement = statement.where(of_run(DOTS, run))
    blocks: dict[str, list[bytes]] = {}
    for text, packed in connection.execute(statement).all():
        blocks.setdefault(text, []).append(packed)

    kinds_by_text = {text: [Kind(*each) for each in json.loads(text)] for text in blocks}
    kinds = sorted({kind for own in kinds_by_text.values() for kind in own})
    parts = [np.empty(0, _PACKED)]
    for text, own in kinds_by_text.items():
        parts.append(np.frombuffer(bytearray().join(blocks[text]), _PACKED))
        parts[-1]["kind"] = np.array([kinds.index(kind) for kind in own], np.uint16)[parts[-1]["kind"]]
    return Dots(kinds, np.concatenate(parts))
