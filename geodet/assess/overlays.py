"""Reads and checks the user's footprints and zones."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.vectors import read_vector

WEAK_SCORE = 0.05
"""The lowest score at which a box still says something about a known footprint."""


@dataclass(frozen=True)
class Overlays:
    footprints: GeoDataFrame | None = None
    zones: GeoDataFrame | None = None
    weak: Iterable[GeoDataFrame] = ()
    """Unmerged boxes between WEAK_SCORE and the thresholds, in lon/lat with `class` and `score`."""


def read_overlays(footprints: Path | None, zones: Path | None) -> Overlays:
    return Overlays(_polygons(footprints) if footprints else None, _polygons(zones) if zones else None)


def _polygons(path: Path) -> GeoDataFrame:
    table = read_vector(path).to_crs("EPSG:4326")
    if not table.geom_type.isin(["Polygon", "MultiPolygon"]).any():
        raise InputError(path, "holds no polygons", "Give a layer of outlines")
    return table
