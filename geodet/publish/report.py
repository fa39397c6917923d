"""Writes report.html: one file that needs no network, and stays small however large the run is."""

import base64
from pathlib import Path
from typing import Any

import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Pixels
from geodet.publish.canvas import Canvas
from geodet.publish.layer import Layer
from geodet.publish.pictures import encode
from geodet.publish.record import Run
from geodet.publish.style import by_severity, colours, render

MAX_ROWS = 100
"""The longest table or list. The report says where the rest is."""
_OUTLINED_ZONES = 500


def data_url(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(pixels, ".jpg")).decode()


def write_report(folder: Path, run: Run, template: str, **values: Any) -> None:
    """Fill a template that extends frame.html, which holds all that is common to every kind of run."""
    common = {
        "run": run,
        "counts": Layer(folder / "detections.parquet").counts(run.card.classes),
        "colours": colours(run.card.classes),
        "max_rows": MAX_ROWS,
        "data_url": data_url,
    }
    (folder / "report.html").write_text(render(template, **common | values), "utf-8", "replace")


def zone_rows(zones: GeoDataFrame, run: Run, canvas: Canvas) -> list[dict[str, Any]]:
    """The zones, worst hit first. The first ones have an SVG `outline`, and a `label_at` on the map."""
    worst = zones.sort_values(by_severity(run.card.classes)[::-1], ascending=False, kind="stable")
    frame = shapely.box(-1, -1, canvas.width + 1, canvas.height + 1)
    shapes = shapely.transform(worst.geometry.to_numpy()[:_OUTLINED_ZONES], canvas.place)
    shapes = shapely.intersection(shapely.make_valid(shapely.simplify(shapes, 1), method="structure"), frame)
    rows = []
    for fields, shape in zip(worst.head(len(shapes)).to_dict("records"), shapes, strict=True):
        rings = shapely.get_rings(shapely.get_parts(shape))
        outline = "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring.coords) for ring in rings)
        rows.append({"fields": fields, "outline": outline, "label_at": outline and shape.point_on_surface().coords[0]})
    return rows
