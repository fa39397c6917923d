"""Writes the layers that the user's footprints and zones add to a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import shapely
from geopandas import GeoDataFrame

from geodet.event.zones import polygons, summarise, tally
from geodet.grade.footprints import NOT_ASSESSED, NOT_DETECTED, grade
from geodet.publish.folder import GEOPACKAGE
from geodet.publish.formats import export
from geodet.publish.layer import Layer, write_layer
from geodet.publish.style import colours
from geodet.vectors.overlays import Overlays


@dataclass(frozen=True)
class FootprintSummary:
    counts: dict[str, int]
    colours: dict[str, str]
    weak: int
    unmatched: int
    offset_m: float


def write_buildings(folder: Path, classes: Sequence[str], overlays: Overlays) -> FootprintSummary | None:
    """Write the `buildings` and `unmatched` layers, if there are footprints."""
    if overlays.footprints is None:
        return None
    detections, grades = Layer(folder / "detections.parquet"), [*classes, NOT_DETECTED, NOT_ASSESSED]
    assessed = Layer(folder / "coverage.parquet").read().query("status == 'assessed'")
    grading = grade(overlays.footprints, detections.pieces(), overlays.weak, assessed)

    def leftovers() -> Iterator[GeoDataFrame]:
        start = 0
        for piece in detections.pieces():
            yield piece[grading.unmatched[start : start + len(piece)]]
            start += len(piece)

    buildings = write_layer(folder / "buildings.parquet", [grading.buildings])
    unmatched = write_layer(folder / "unmatched.parquet", leftovers() if detections.rows else [detections.read()])
    export(buildings, folder / GEOPACKAGE, grades)
    export(unmatched, folder / GEOPACKAGE, classes)
    weak = int((grading.buildings["evidence"] == "weak").sum())
    return FootprintSummary(buildings.counts(grades), colours(grades), weak, unmatched.rows, grading.offset_m)


def count_by_zone(
    folder: Path, classes: Sequence[str], zones: GeoDataFrame, assessed: shapely.Geometry
) -> tuple[GeoDataFrame, dict[str, int]]:
    """The zones with their counts of detections and of footprints, and the total of each count."""
    shapes = polygons(zones)
    counts = tally(shapes, Layer(folder / "detections.parquet").centres(), classes)
    if (folder / "buildings.parquet").exists():
        graded = tally(shapes, Layer(folder / "buildings.parquet").centres(), [*classes, NOT_DETECTED, NOT_ASSESSED])
        counts = counts.join(graded.add_prefix("footprints_"))
    return summarise(zones, counts, assessed), counts.sum().to_dict()


def write_zones(folder: Path, zones: GeoDataFrame) -> None:
    layer = write_layer(folder / "zones.parquet", [zones])
    export(layer, folder / GEOPACKAGE)
    export(layer, folder / "zones.csv")
