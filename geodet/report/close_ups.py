"""Chooses the buildings that a report shows from close by, and draws each before and after."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely

from geodet.boxes import Pixels
from geodet.classes import Classes
from geodet.lonlat import Bounds, Plane, extent, metres_per_degree
from geodet.report.canvas import BACKGROUND, Canvas, Patch, rgb
from geodet.report.placed import Placed
from geodet.report.sizes import CLOSE_UP_PX

_PICTURES = 12
"""A building that is shown before and after takes two."""
_MOST_TRIED = 30
_SHORTLIST = 5000
_REACH_M = 25, 200
"""From a close-up's centre to its edge: enough to show the neighbours, and never a long read."""
_OUTLINE_GAP_M = 1.5
"""The line is drawn outside the building, so that it hides no damage."""
_WELL_SHOWN = 0.9
_BARELY_SHOWN = 0.25
"""Shares of a close-up that hold imagery."""

# What moves a building up or down the list, on the scale of its score.
_REVIEWED = 2.0
_ODD_SIZE = 0.25
_CLEAR_SIZES_M2 = 70, 3000
"""A shed is a few pixels, and on a mall the damage is lost."""
_NEXT_DOOR = 0.5
_NEXT_DOOR_M = 60
_SAME_DISTRICT = 0.06
_DOUBTFUL = 0.6
"""A score under this share of the highest is not shown."""


@dataclass(frozen=True)
class Shot:
    """One picture of a building."""

    patch: Patch
    captured: datetime | None = None
    shift: tuple[float, float] = (0, 0)
    """The degrees that carry the building's outline onto it."""


Shoot = Callable[[pd.Series, Canvas], tuple[Shot | None, Shot | None]]
"""Gives a building's pictures from before and from after, each of the ground on the canvas."""


@dataclass(frozen=True)
class Picture:
    when: str
    pixels: Pixels
    captured: datetime | None
    shown: float


@dataclass(frozen=True)
class CloseUp:
    grade: str
    score: float
    reviewed: bool
    zone: str | None
    building_id: str
    lon: float
    lat: float
    pictures: list[Picture]


def close_ups(buildings: Placed, classes: Classes, shoot: Shoot) -> list[CloseUp]:
    """The reviewed first, and the worst. A building whose picture cannot be had is passed over."""
    harms = classes.worst_first or [name for name in classes.names if classes.may_be_damage(name)]
    candidates = list(islice(_in_turn(buildings.table, harms), _MOST_TRIED))
    if not candidates:
        return []
    rising = np.sort(candidates)
    rows = buildings.rows(rising).set_axis(rising)
    good: list[CloseUp] = []
    cut_off: list[CloseUp] = []
    for position in candidates:
        close_up = _drawn(rows.loc[position], buildings.table.loc[position], classes, shoot)
        if close_up:
            (good if close_up.pictures[-1].shown >= _WELL_SHOWN else cut_off).append(close_up)
        if sum(len(each.pictures) for each in good) >= _PICTURES:
            break
    ranked = good + cut_off
    pictures = np.cumsum([len(each.pictures) for each in ranked])
    chosen = ranked[: np.count_nonzero(pictures <= _PICTURES)]
    return sorted(
        chosen, key=lambda each: (not each.reviewed, -len(each.pictures), harms.index(each.grade), -each.score)
    )


def _in_turn(table: pd.DataFrame, harms: list[str]) -> Iterator[int]:
    """Row labels, the best of each class in turn. The worst class has two turns."""
    harmed = table[table["class"].isin(harms)]
    highest = harmed["score"][~harmed["reviewed"]].max()
    harmed = harmed[harmed["reviewed"] | (harmed["score"] >= _DOUBTFUL * highest)]
    is_odd_size = ~harmed["area_m2"].between(*_CLEAR_SIZES_M2)
    harmed = harmed.assign(merit=harmed["score"] + _REVIEWED * harmed["reviewed"] - _ODD_SIZE * is_odd_size)
    turns = [_spread(harmed[harmed["class"] == name].nlargest(_SHORTLIST, "merit")) for name in harms]
    while found := [label for turn in turns[:1] + turns for label in islice(turn, 1)]:
        yield from found


def _spread(rows: pd.DataFrame) -> Iterator[int]:
    """Each next is the best, once those that lie near an earlier one, or in its district, are marked down."""
    merit = rows["merit"].to_numpy(float, copy=True)
    lonlat = rows[["lon", "lat"]].to_numpy(float)
    district = pd.factorize(rows["district"])[0]
    for _ in range(len(rows)):
        best = merit.argmax()
        yield int(rows.index[best])
        metres = np.hypot(*((lonlat - lonlat[best]) * metres_per_degree(lonlat[best, 1])).T)
        merit -= _NEXT_DOOR * np.exp(-metres / _NEXT_DOOR_M) + _SAME_DISTRICT * (district == district[best])
        merit[best] = -np.inf


def _drawn(feature: pd.Series, brief: pd.Series, classes: Classes, shoot: Shoot) -> CloseUp | None:
    outline = feature["geometry"]
    plane = Plane.around(extent(np.array([outline])) or (0, 0, 0, 0))
    in_metres = shapely.transform(outline, plane.metres)
    reach = np.clip(1.8 * np.abs(in_metres.bounds).max(), *_REACH_M)
    (west, south), (lon, lat), (east, north) = plane.degrees(np.outer([-reach, 0, reach], [1, 1])).tolist()
    bounds = west, south, east, north
    line = shapely.transform(in_metres.buffer(_OUTLINE_GAP_M, join_style="mitre", mitre_limit=2), plane.degrees)

    before, after = shoot(feature, Canvas(bounds, CLOSE_UP_PX))
    shots = {"Before": (before, "#ffffff"), "After": (after, classes.colours[brief["class"]])}
    drawn = [_picture(when, shot, bounds, line, colour) for when, (shot, colour) in shots.items() if shot]
    pictures = [picture for picture in drawn if picture.shown >= _BARELY_SHOWN]
    if not pictures or pictures[-1].when != "After":
        return None
    zone = _value(feature.get("zone"))
    return CloseUp(brief["class"], brief["score"], brief["reviewed"], zone, feature["building_id"], lon, lat, pictures)


def _picture(when: str, shot: Shot, bounds: Bounds, line: shapely.Geometry, colour: str) -> Picture:
    canvas = Canvas(bounds, CLOSE_UP_PX)
    canvas.paste(replace(shot.patch, corners=shot.patch.corners - shot.shift))
    blank = np.array(rgb(BACKGROUND))
    shown = 1 - np.count_nonzero(cv2.inRange(canvas.pixels, blank, blank)) / (canvas.width * canvas.height)
    canvas.outline(np.array([line]), colour, 2 if when == "After" else 1, smooth=True)
    return Picture(when, canvas.pixels, _value(shot.captured), shown)


def _value(cell: Any) -> Any:
    return None if pd.isna(cell) else cell


def shifted(canvas: Canvas, shift: tuple[float, float]) -> Canvas:
    """The ground to read, so that a picture which lies `shift` degrees off fills the canvas."""
    west, south, east, north = np.add(canvas.bounds, [*shift, *shift]).tolist()
    return Canvas((west, south, east, north), CLOSE_UP_PX)
