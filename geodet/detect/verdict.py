"""What the standing rule decided, and how that is put on the tables of sightings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Integers
from geodet.lonlat import area_km2


class Why(StrEnum):
    RERUN = "rerun"
    LATER_PICTURE = "later_picture"
    STREET_INTACT = "street_intact"
    NOT_SEEN_LATER = "not_seen_later"
    CUT = "cut"
    DUPLICATE = "duplicate"


REASONS: Mapping[str, str] = {
    Why.RERUN: "The same scene was run again",
    Why.LATER_PICTURE: "A later picture shows the building",
    Why.STREET_INTACT: "A later picture shows intact buildings where this street had damage, and no damage",
    Why.NOT_SEEN_LATER: "A later picture of this ground does not show the building",
    Why.CUT: "The scene's edge cuts the building, and another scene shows it whole",
    Why.DUPLICATE: "Another scene shows the same building",
}
FALLEN = {"why": "str", "superseded_by": "str", "superseded_by_id": "str", "damage_removed": "bool"}


def _none_fallen() -> pd.DataFrame:
    return pd.DataFrame(columns=list(FALLEN), index=pd.RangeIndex(0)).astype(FALLEN)


@dataclass(frozen=True)
class Verdict:
    fallen: pd.DataFrame = field(default_factory=_none_fallen)
    """The sightings that do not stand, by rising row number: `why`, the scene that it is `superseded_by`, the id of
    what stands in its place, if anything does, and whether it told of worse damage than that (`damage_removed`)."""
    outlines: Mapping[int, shapely.Geometry] = field(default_factory=dict)
    """By row, the whole outline of each piece that stands."""
    links: Integers = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """(n, 2) rows. A sighting's fate depends on those that these pairs lead to, on the others of their streets, and on
    those that the pairs lead to from there."""

    def applied(self, tables: Iterable[GeoDataFrame]) -> Iterator[tuple[GeoDataFrame, GeoDataFrame]]:
        """Each table as it was, and a copy with whole outlines, `stands`, `joined` and the columns of `fallen`."""
        joined_rows = np.array(list(self.outlines), np.int64)
        first = 0
        for table in tables:
            rows = pd.RangeIndex(first, first + len(table))
            fates = self.fallen.loc[first : first + len(table) - 1].reindex(rows).set_axis(table.index)
            fates["damage_removed"] = fates["damage_removed"].eq(True)
            joined = rows.isin(joined_rows)
            settled = table.assign(stands=fates["why"].isna().array, joined=joined)
            settled = settled.assign(**{name: fates[name].array for name in FALLEN})
            if joined.any():
                self._reshape(settled, joined, rows[joined].tolist())
            yield table, settled
            first += len(table)

    def _reshape(self, table: GeoDataFrame, joined: Integers, rows: list[int]) -> None:
        outlines = [self.outlines[row] for row in rows]
        shapes = table.geometry.to_numpy().copy()
        shapes[joined] = outlines
        table.geometry = shapes
        if "area_m2" in table:
            areas = table["area_m2"].to_numpy(float, copy=True)
            areas[joined] = [area_m2(outline) for outline in outlines]
            table["area_m2"] = areas


def area_m2(outline: shapely.Geometry) -> float:
    return round(area_km2(np.array([outline])) * 1e6, 1)
