"""Reads tables of sightings into the little that the standing rule needs to hold of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.classes import NOT_ASSESSED
from geodet.detect.outlines import RECTANGLE, Rectangles, rectangles
from geodet.detect.places import holds, probes, unbroken
from geodet.detect.visits import Visit
from geodet.lonlat import Shapes

Read = Callable[[], Iterable[GeoDataFrame]]
"""Gives the same rows in the same order at every call, with `visit`, `building_id` or `id`, `class`, `score`,
a geometry and perhaps `found_in`. A sighting is known by its row number, counted through all the tables."""
Fetch = Callable[[Integers], Iterable[tuple[slice, GeoDataFrame]]]
"""Gives the ids and outlines of the sightings with some rising row numbers, as `chosen` does."""

FOUND_IN = ["unmatched", "after", "before", "footprints"]
"""From the outline that is least trusted to the one that is most."""
UNMATCHED, AFTER, BEFORE, FOOTPRINTS = range(len(FOUND_IN))

_BRIEF = np.dtype(
    [
        ("visit", "<i4"),
        ("id", "<u8"),
        ("place", "<f8", 4),
        ("score", "<f4"),
        ("found_in", "i1"),
        ("rank", "<f4"),
        ("assessed", "?"),
        ("graded", "?"),
        ("damage", "?"),
    ]
)
Briefs = NDArray[np.void]
"""`id` is a hash. `rank` grows with the harm reported. `graded` is false for `not_detected` and `not_assessed`.
`damage` is also true for a class that nobody has explained."""


def briefs(visits: Sequence[Visit], read: Read) -> Briefs:
    found = [np.empty(0, _BRIEF)]
    for table in read():
        found.append(brief_of(visits, table, shapely.bounds(unbroken(table.geometry.to_numpy()))))
    return np.concatenate(found)


def ids_of(table: pd.DataFrame) -> NDArray[np.object_]:
    return table["building_id" if "building_id" in table else "id"].to_numpy(object)


def brief_of(visits: Sequence[Visit], table: pd.DataFrame, places: Floats) -> Briefs:
    found = np.empty(len(table), _BRIEF)
    found["visit"] = table["visit"]
    found["id"] = pd.util.hash_array(ids_of(table), categorize=False)
    found["place"] = places
    found["score"] = table["score"].to_numpy(float, na_value=0)
    found["found_in"] = pd.Index(FOUND_IN).get_indexer(table["found_in"]) if "found_in" in table else AFTER
    names = table["class"].fillna(NOT_ASSESSED).to_numpy(object)
    for (visit, name), rows in table.groupby([found["visit"], names]).indices.items():
        classes = visits[visit].classes
        found["rank"][rows] = classes.rank(name)
        found["assessed"][rows] = name != NOT_ASSESSED
        found["damage"][rows] = classes.may_be_damage(name)
        found["graded"][rows] = classes.may_be_damage(name) or classes.meaning(name).severity is not None
    return found


def chosen(read: Read, rows: Integers) -> Iterator[tuple[slice, GeoDataFrame]]:
    """The sightings with these rising row numbers, table by table, each with the part of `rows` that it holds."""
    if not len(rows):
        return
    first = 0
    for table in read():
        start, stop = np.searchsorted(rows, [first, first + len(table)]).tolist()
        if stop > start:
            yield slice(start, stop), table.iloc[rows[start:stop] - first]
        first += len(table)


def rows_by_visit(visit: Integers) -> dict[int, Integers]:
    return pd.Series(visit).groupby(visit).indices


@dataclass(frozen=True)
class CloseLook:
    """More about the sightings that meet another scene's."""

    ids: NDArray[np.object_]
    rectangles: Rectangles
    seen: Floats
    """The share of each that lies on its own scene's ground, in quarters."""

    @classmethod
    def at(cls, rows: Integers, brief: Briefs, visits: Sequence[Visit], fetch: Fetch) -> Self:
        look = cls(np.empty(len(rows), object), np.zeros(len(rows), RECTANGLE), np.zeros(len(rows)))
        for part, table in fetch(rows):
            look.ids[part] = ids_of(table)
            look._measure(part.start, table.geometry.to_numpy(), brief[rows[part]], visits)
        return look

    def _measure(self, start: int, shapes: Shapes, brief: Briefs, visits: Sequence[Visit]) -> None:
        places: Floats = brief["place"]
        for visit, own in rows_by_visit(brief["visit"]).items():
            drawn = own[~np.isnan(places[own, 0])]
            ground = visits[visit].ground
            self.rectangles[start + drawn] = rectangles(shapes[drawn], ground)
            self.seen[start + drawn] = holds(ground, probes(places[drawn])).mean(axis=1)
