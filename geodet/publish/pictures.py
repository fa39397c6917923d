"""Draws a run's map, and close-ups of its worst damage."""

import math
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import cv2
import numpy as np
import pyarrow.compute as pc
import shapely

from geodet.boxes import Pixels
from geodet.lonlat import Bounds, Plane, extent
from geodet.publish.canvas import BACKGROUND, Canvas, rgb
from geodet.publish.layer import Layer
from geodet.publish.record import PREVIEW_PX, Imagery, Patch
from geodet.publish.style import by_severity, colours

_BARE, _HATCH, _TEXT = "#3a4047", "#ffffff", "#ffffff"
_LEGEND_PX = 36
_THIN_PIXELS_M = 1.2, 60
"""Outlines are thin between these pixel sizes. Below, a house has room for a bold one; above, a town is one dot."""
_CHIPS, _CHIP_PX = 12, 240
_CHIP_REACH_M = 25, 200
"""From a close-up's centre to its edge: enough to show the neighbours, and never a long read."""


def draw_map(bounds: Bounds, ground: Mapping[str, shapely.Geometry], thumbnails: Iterable[Patch]) -> Canvas:
    """The imagery over the assessed ground, with the ground that failed hatched."""
    canvas = Canvas(bounds, PREVIEW_PX)
    canvas.fill(ground["assessed"], _BARE)
    for patch in thumbnails:
        canvas.paste(patch)
    canvas.hatch(ground["failed"], _HATCH)
    return canvas


def draw_detections(canvas: Canvas, detections: Layer, classes: Sequence[str]) -> None:
    """Outline each detection. Worse classes go on top, so that no dense town hides its damage."""
    palette, width = colours(classes), (2, 1, 5)[bisect(_THIN_PIXELS_M, canvas.metres_per_pixel)]
    for name in by_severity(classes):
        for shapes in detections.shapes_of(name):
            canvas.outline(shapes, palette[name], width)


def with_legend(canvas: Canvas, counts: Mapping[str, int]) -> Pixels:
    """The map over a strip that holds its key and a scale bar."""
    strip = np.full((_LEGEND_PX, PREVIEW_PX, 3), rgb(BACKGROUND), np.uint8)

    def write(text: str, x: int) -> int:
        cv2.putText(strip, text, (x, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.55, rgb(_TEXT), 1, cv2.LINE_AA)
        return x + cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)[0][0] + 24

    metres = 10 ** math.floor(math.log10(canvas.metres_per_pixel * PREVIEW_PX / 6))
    x = 12 + round(metres / canvas.metres_per_pixel)
    cv2.line(strip, (12, 18), (x, 18), rgb(_TEXT), 2)
    x = write(f"{metres:g} m" if metres < 1000 else f"{metres // 1000} km", x + 8)
    for name, colour in colours(list(counts)).items():
        cv2.rectangle(strip, (x, 11), (x + 14, 25), rgb(colour), cv2.FILLED)
        x = write(f"{name} {counts[name]:,}", x + 22)
    width = max(canvas.width, min(x, PREVIEW_PX))
    padded = cv2.copyMakeBorder(canvas.pixels, 0, 0, 0, width - canvas.width, 0, value=rgb(BACKGROUND))
    return np.vstack([padded, strip[:, :width]])


def encode(pixels: Pixels, suffix: str) -> bytes:
    """A PNG or JPEG file. The JPEG keeps full colour resolution, which thin outlines need."""
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), jpeg if suffix == ".jpg" else [])[1].tobytes()


def close_ups(detections: Layer, classes: Sequence[str], imagery: Imagery) -> list[dict[str, Any]]:
    """The surest detections of each class of damage, worst class first: their fields, `lon`, `lat` and `pixels`."""
    harmed = [name for name in by_severity(classes)[::-1] if name != "undamaged"]
    best: dict[str, list[dict[str, Any]]] = {name: [] for name in harmed}
    for batch, name in ((batch, name) for batch in detections.batches() for name in harmed):
        found = batch.filter(pc.equal(batch["class"], name))
        surest = found.take(np.argsort(-found["score"].to_numpy(), kind="stable")[:_CHIPS]).to_pylist()
        best[name] = sorted(best[name] + surest, key=lambda row: -row["score"])[:_CHIPS]
    in_turn = [row for rank in zip_longest(*best.values()) for row in rank if row]
    rows = sorted(in_turn[:_CHIPS], key=lambda row: harmed.index(row["class"]))
    return [row | _close_up(row, imagery, colours(classes)[row["class"]]) for row in rows]


def _close_up(row: dict[str, Any], imagery: Imagery, colour: str) -> dict[str, Any]:
    shapes = shapely.from_wkb([row["geometry"]])
    plane = Plane.around(extent(shapes) or (0, 0, 0, 0))
    reach = np.clip(1.5 * np.abs(plane.metres(shapely.get_coordinates(shapes))).max(), *_CHIP_REACH_M)
    west, south, east, north = plane.degrees(np.array([[-reach, -reach], [reach, reach]])).ravel().tolist()
    canvas, patch = Canvas((west, south, east, north), _CHIP_PX), imagery.chip(row["scene"], (west, south, east, north))
    if patch:
        canvas.paste(patch)
        canvas.outline(shapes, colour, 2)
    return {"lon": (plane.lon + 180) % 360 - 180, "lat": plane.lat, "pixels": canvas.pixels if patch else None}
