"""Draws the buildings on their ground: as one picture, or where the ground is scattered, as insets."""

import math
from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import cv2
import numpy as np
import pandas as pd
import shapely

from geodet.boxes import Pixels
from geodet.classes import NOT_ASSESSED, Classes
from geodet.lonlat import Bounds
from geodet.report.canvas import BACKGROUND, Canvas, Patch, rgb
from geodet.report.placed import Placed
from geodet.report.places import Ground, framed, ground_places, within
from geodet.report.sizes import INSET_PX, PREVIEW_PX

_BARE = "#ffffff"
_INK = "#1d2126"
_EDGE = "#6b7480"
_MOST_INSETS = 6
_INSETS_ACROSS = 3
_LEGEND_PX = 36
_BOLD_PIXEL_M = 1.2
"""With finer pixels, a house has room for a bold outline."""
_DOT_PIXELS_M = 4, 12
"""From the first, a house is too small for an outline; from the second, for a large dot."""
_DOT_PX = 0, 4, 3
_MOST_OUTLINES = 30_000
_DOTS_COVER = 0.25
"""The most of a picture that its dots fill. Larger ones would paint a whole town in its worst class."""


@dataclass(frozen=True)
class Site:
    """A picture of one place."""

    canvas: Canvas
    letter: str
    """Empty if the one picture shows all the ground."""
    counts: dict[str, int]
    has_imagery: bool


@dataclass(frozen=True)
class Sites:
    shown: list[Site]
    """The worst hit first."""
    places: list[Bounds]
    """All that there are."""

    @property
    def are_scattered(self) -> bool:
        return len(self.places) > 1


Backdrop = Callable[[Canvas, bool], Iterable[Patch]]
"""Gives the imagery of a canvas, the latest last. It is told whether the canvas is an inset."""


def draw_sites(ground: Ground, buildings: Placed, classes: Classes, backdrop: Backdrop) -> Sites:
    places = ground_places(ground)
    if len(places) == 1:
        return Sites([_site(Canvas(places[0], PREVIEW_PX), "", ground, buildings, classes, backdrop)], places)
    worst = _worst_hit(places, buildings.table, classes)[:_MOST_INSETS]
    side = INSET_PX if len(worst) > 4 or len(worst) == _INSETS_ACROSS else PREVIEW_PX // 2
    canvases = [Canvas(framed(place, 0, (1, 1)), side) for place in worst]
    letters = zip(canvases, ascii_uppercase, strict=False)
    return Sites([_site(canvas, letter, ground, buildings, classes, backdrop) for canvas, letter in letters], places)


def _worst_hit(places: Sequence[Bounds], table: pd.DataFrame, classes: Classes) -> list[Bounds]:
    harmed = table[table["class"].isin(list(filter(classes.may_be_damage, classes.names)))].sort_values("lat")
    lon = harmed["lon"].to_numpy()
    lat = harmed["lat"].to_numpy()

    def harm(place: Bounds) -> int:
        band = slice(*np.searchsorted(lat, place[1::2]))
        return int(within(place, lon[band], lat[band]).sum())

    return sorted(places, key=harm, reverse=True)


def _site(
    canvas: Canvas,
    letter: str,
    ground: Ground,
    buildings: Placed,
    classes: Classes,
    backdrop: Backdrop,
) -> Site:
    assessed, failed = (shapely.get_parts(ground[status]) for status in ("assessed", "failed"))
    canvas.fill(assessed[canvas.meets(assessed)], _BARE)
    has_imagery = False
    for patch in backdrop(canvas, bool(letter)):
        canvas.paste(patch)
        has_imagery = True
    canvas.hatch(failed[canvas.meets(failed)], _INK)

    table = buildings.table
    positions = np.flatnonzero(within(canvas.bounds, table["lon"].to_numpy(), table["lat"].to_numpy()))
    here = table.iloc[positions]
    dot_px = _DOT_PX[bisect(_DOT_PIXELS_M, canvas.metres_per_pixel)]
    if dot_px or len(here) > _MOST_OUTLINES:
        _draw_dots(canvas, here, classes, dot_px or max(_DOT_PX))
    elif len(here):
        _draw_outlines(canvas, here, buildings.outlines(positions), classes, has_imagery)
    return Site(canvas, letter, here["class"].value_counts().to_dict(), has_imagery)


def _draw_dots(canvas: Canvas, here: pd.DataFrame, classes: Classes, largest: int) -> None:
    """Worse classes go on top, so that no dense town hides its damage."""
    room = math.sqrt(_DOTS_COVER * canvas.width * canvas.height / max(len(here), 1))
    side = int(np.clip(room, 1, largest))
    lonlat = here[["lon", "lat"]].to_numpy()
    for name in sorted(classes.names, key=classes.rank):
        canvas.dots(lonlat[(here["class"] == name).to_numpy()], classes.colours[name], side)


def _draw_outlines(
    canvas: Canvas, here: pd.DataFrame, outlines: np.ndarray, classes: Classes, on_imagery: bool
) -> None:
    width = 2 if canvas.metres_per_pixel < _BOLD_PIXEL_M else 1
    for name in sorted(classes.names, key=classes.rank):
        shapes = outlines[(here["class"] == name).to_numpy()]
        if not on_imagery:
            canvas.fill(shapes, classes.colours[name])
        canvas.outline(shapes, classes.colours[name], 1 if name == NOT_ASSESSED else width)


def scale_bar_m(canvas: Canvas) -> int:
    """A round length, of up to a quarter of the picture's width."""
    longest = max(canvas.metres_per_pixel * canvas.width / 4, 1)
    power = 10 ** math.floor(math.log10(longest))
    return max(step * power for step in (1, 2, 5) if step * power <= longest)


def length_text(metres: int) -> str:
    return f"{metres} m" if metres < 1000 else f"{metres // 1000:,} km"


def preview(sites: Sites, counts: Mapping[str, int], colours: Mapping[str, str]) -> Pixels:
    """The pictures over a strip that holds their key."""
    strip = np.full((_LEGEND_PX, PREVIEW_PX, 3), rgb(_INK), np.uint8)

    def write(text: str, x: int) -> int:
        cv2.putText(strip, text, (x, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.55, rgb(_BARE), 1, cv2.LINE_AA)
        return x + cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)[0][0] + 24

    if sites.are_scattered:
        pixels = _side_by_side([site.canvas.pixels for site in sites.shown])
        x = write(f"{len(sites.shown)} of {len(sites.places):,} places", 12)
    else:
        canvas = sites.shown[0].canvas
        pixels = canvas.pixels
        metres = scale_bar_m(canvas)
        x = 12 + round(metres / canvas.metres_per_pixel)
        cv2.line(strip, (12, 18), (x, 18), rgb(_BARE), 2)
        x = write(length_text(metres), x + 8)
    for name, count in counts.items():
        cv2.rectangle(strip, (x, 11), (x + 14, 25), rgb(colours[name]), cv2.FILLED)
        x = write(f"{name.replace('_', ' ')} {count:,}", x + 22)
    width = max(pixels.shape[1], min(x, PREVIEW_PX))
    padded = cv2.copyMakeBorder(pixels, 0, 0, 0, width - pixels.shape[1], 0, value=rgb(BACKGROUND))
    return np.vstack([padded, strip[:, :width]])


def _side_by_side(insets: Sequence[Pixels]) -> Pixels:
    side = max(insets[0].shape)
    across = PREVIEW_PX // side
    step = PREVIEW_PX // across
    sheet = np.full((math.ceil(len(insets) / across) * step, PREVIEW_PX, 3), rgb(BACKGROUND), np.uint8)
    for number, inset in enumerate(insets):
        top, left = np.multiply(divmod(number, across), step).tolist()
        sheet[top : top + inset.shape[0], left : left + inset.shape[1]] = inset
        cv2.rectangle(sheet, (left, top), (left + step, top + step), rgb(_EDGE), 3)
    return sheet


def encode(pixels: Pixels, suffix: str) -> bytes:
    """A PNG or JPEG file. The JPEG keeps full colour resolution, which thin outlines need."""
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), jpeg if suffix == ".jpg" else [])[1].tobytes()
