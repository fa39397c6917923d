"""Draws a run's map."""

import math
from bisect import bisect
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
import shapely

from geodet.boxes import Pixels
from geodet.classes import NOT_ASSESSED, Classes
from geodet.lonlat import Bounds
from geodet.publish.layer import Layer
from geodet.report.canvas import BACKGROUND, Canvas, Patch, rgb
from geodet.report.sizes import PREVIEW_PX

_BARE = "#3a4047"
_HATCH = "#ffffff"
_TEXT = "#ffffff"
_LEGEND_PX = 36
_THIN_PIXELS_M = 1.2, 60
"""Outlines are thin between these pixel sizes. Below, a house has room for a bold one; above, a town is one dot."""
_OUTLINE_PX = 2, 1, 5


def draw_map(bounds: Bounds, ground: Mapping[str, shapely.Geometry], thumbnails: Iterable[Patch]) -> Canvas:
    """The imagery over the assessed ground, with the ground that failed hatched."""
    canvas = Canvas(bounds, PREVIEW_PX)
    canvas.fill(ground["assessed"], _BARE)
    for patch in thumbnails:
        canvas.paste(patch)
    canvas.hatch(ground["failed"], _HATCH)
    return canvas


def draw_buildings(canvas: Canvas, buildings: Layer, classes: Classes) -> None:
    """Outline each building. Worse classes go on top, so that no dense town hides its damage."""
    width = _OUTLINE_PX[bisect(_THIN_PIXELS_M, canvas.metres_per_pixel)]
    for name in sorted(classes.names, key=classes.rank):
        for shapes in buildings.shapes_of(name):
            canvas.outline(shapes, classes.colours[name], 1 if name == NOT_ASSESSED else width)


def with_legend(canvas: Canvas, counts: Mapping[str, int], colours: Mapping[str, str]) -> Pixels:
    """The map over a strip that holds its key and a scale bar."""
    strip = np.full((_LEGEND_PX, PREVIEW_PX, 3), rgb(BACKGROUND), np.uint8)

    def write(text: str, x: int) -> int:
        cv2.putText(strip, text, (x, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.55, rgb(_TEXT), 1, cv2.LINE_AA)
        return x + cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)[0][0] + 24

    metres = 10 ** math.floor(math.log10(canvas.metres_per_pixel * PREVIEW_PX / 6))
    x = 12 + round(metres / canvas.metres_per_pixel)
    cv2.line(strip, (12, 18), (x, 18), rgb(_TEXT), 2)
    x = write(f"{metres:g} m" if metres < 1000 else f"{metres // 1000} km", x + 8)
    for name, count in counts.items():
        cv2.rectangle(strip, (x, 11), (x + 14, 25), rgb(colours[name]), cv2.FILLED)
        x = write(f"{name.replace('_', ' ')} {count:,}", x + 22)
    width = max(canvas.width, min(x, PREVIEW_PX))
    padded = cv2.copyMakeBorder(canvas.pixels, 0, 0, 0, width - canvas.width, 0, value=rgb(BACKGROUND))
    return np.vstack([padded, strip[:, :width]])


def encode(pixels: Pixels, suffix: str) -> bytes:
    """A PNG or JPEG file. The JPEG keeps full colour resolution, which thin outlines need."""
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), jpeg if suffix == ".jpg" else [])[1].tobytes()
