"""Writes the report and the preview of an overhead run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely
from geopandas import GeoDataFrame

from geodet.classes import Classes
from geodet.detect.verdict import REASONS
from geodet.publish.record import Run
from geodet.report.canvas import Canvas
from geodet.report.close_ups import CloseUp
from geodet.report.page import write_report
from geodet.report.pictures import encode, with_legend

_OUTLINED_ZONES = 500


@dataclass(frozen=True)
class Findings:
    counts: Mapping[str, int]
    """Buildings by class, with `not_detected` and `not_assessed`."""
    found_in: Mapping[str, int]
    unmatched: Mapping[str, int] | None
    """None if no buildings were known beforehand."""
    km2: Mapping[str, float]
    zones: GeoDataFrame
    gridded: bool
    """Whether the zones are the cells of a grid, for want of the user's own."""
    distant: int
    """The footprints that lie in a zone, but away from the imagery."""
    offset_m: float
    removed: int
    removals: Sequence[Mapping[str, Any]]
    """The first of the `removed` sightings of damage, as rows of the layer `superseded`."""
    vanished: int
    """The sightings of intact buildings that a later picture of their ground does not show."""


def write_overhead_report(
    folder: Path, run: Run, classes: Classes, findings: Findings, canvas: Canvas, close_ups: Sequence[CloseUp]
) -> None:
    """`canvas` is the finished map."""
    shown = [name for name in classes.by_severity if name in run.grades or findings.counts[name]]
    counts = {name: findings.counts[name] for name in shown}
    preview = with_legend(canvas, counts, classes.colours)
    (folder / "preview.png").write_bytes(encode(preview, ".png"))

    columns = [name for name in classes.by_severity if name in findings.zones]
    columns = [
        name for name in columns if name in run.grades or (name in findings.counts and findings.zones[name].any())
    ]
    if findings.unmatched is not None:
        columns.append("unmatched")
    write_report(
        folder,
        run,
        "overhead.html",
        counts=counts,
        colours=run.classes.colours | classes.colours,
        findings=findings,
        map=preview,
        close_ups=close_ups,
        is_ordered=bool(classes.worst_first),
        zones=_zone_rows(findings.zones, classes, canvas),
        zone_totals={name: int(findings.zones[name].sum()) for name in columns},
        reasons=REASONS,
    )


def _zone_rows(zones: GeoDataFrame, classes: Classes, canvas: Canvas) -> list[dict[str, Any]]:
    """The zones, worst hit first. The first ones have an SVG `outline`, and a `label_at` on the map."""
    unordered = [name for name in classes.names if classes.may_be_damage(name) and not classes.is_damage(name)]
    worst = zones.sort_values([*classes.worst_first, *unordered], ascending=False, kind="stable")
    frame = shapely.box(-1, -1, canvas.width + 1, canvas.height + 1)
    shapes = shapely.transform(worst.geometry.to_numpy()[:_OUTLINED_ZONES], canvas.place)
    shapes = shapely.intersection(shapely.make_valid(shapely.simplify(shapes, 1), method="structure"), frame)
    rows = []
    for fields, shape in zip(worst.head(len(shapes)).to_dict("records"), shapes, strict=True):
        rings = shapely.get_rings(shapely.get_parts(shape))
        outline = "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring.coords) for ring in rings)
        label_at = shape.point_on_surface().coords[0] if outline else None
        rows.append({"fields": fields, "outline": outline, "label_at": label_at})
    return rows
