"""Reads and checks the user's footprints and zones."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from geopandas import GeoDataFrame

from geodet.vectors.columns import apart_from, contents
from geodet.vectors.footprints import identified, read_footprints
from geodet.vectors.read import read_zones
from geodet.vectors.source import VectorSource

__all__ = ["WEAK_SCORE", "Overlays", "apart_from", "contents", "identified", "read_overlays"]

WEAK_SCORE = 0.03
"""The lowest score that still grades a footprint. Below it, on validation imagery, many boxes lie on bare ground."""


@dataclass(frozen=True)
class Overlays:
    footprints: GeoDataFrame | None = None
    """Lon/lat outlines with `building_id` and the user's own columns."""
    zones: GeoDataFrame | None = None
    weak: Iterable[GeoDataFrame] = ()
    """Unmerged boxes between WEAK_SCORE and the thresholds, in lon/lat with `class` and `score`."""


def read_overlays(footprints: Path | None, zones: Path | None) -> Overlays:
    return Overlays(
        read_footprints(VectorSource.of(footprints), None).table if footprints else None,
        read_zones(VectorSource.of(zones)) if zones else None,
    )
