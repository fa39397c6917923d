"""Chooses the buildings that a report shows from close by, and draws each on the pixels that it is given."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow.compute as pc
import shapely

from geodet.boxes import Pixels
from geodet.classes import Classes
from geodet.lonlat import Bounds, Plane, extent
from geodet.publish.layer import Layer
from geodet.report.canvas import Canvas, Patch
from geodet.report.sizes import CLOSE_UP_PX

_MOST = 12
_REACH_M = 25, 200
"""From a close-up's centre to its edge: enough to show the neighbours, and never a long read."""


@dataclass(frozen=True)
class CloseUp:
    building_id: str
    grade: str
    score: float
    scene: str
    outline: shapely.Geometry
    lon: float
    lat: float
    bounds: Bounds
    pixels: Pixels | None = None


def choose_close_ups(buildings: Layer, classes: Classes) -> list[CloseUp]:
    """The surest buildings of each class of damage, worst class first. Classes with no order count alike."""
    shown = classes.worst_first or [name for name in classes.names if classes.may_be_damage(name)]
    surest: dict[str, list[dict[str, Any]]] = {name: [] for name in shown}
    for batch in buildings.batches(["building_id", "class", "score", "scene", "geometry"]):
        for name in shown:
            found = batch.filter(pc.equal(batch["class"], name))
            best = np.argsort(-found["score"].to_numpy(zero_copy_only=False), kind="stable")[:_MOST]
            rows = surest[name] + found.take(best).to_pylist()
            surest[name] = sorted(rows, key=lambda row: -row["score"])[:_MOST]
    in_turn = [row for rank in zip_longest(*surest.values()) for row in rank if row]
    return [_framed(row) for row in sorted(in_turn[:_MOST], key=lambda row: shown.index(row["class"]))]


def _framed(row: dict[str, Any]) -> CloseUp:
    outline = shapely.from_wkb(row["geometry"])
    plane = Plane.around(extent(np.array([outline])) or (0, 0, 0, 0))
    reach = np.clip(1.5 * np.abs(plane.metres(shapely.get_coordinates(outline))).max(), *_REACH_M)
    (west, south), (lon, lat), (east, north) = plane.degrees(np.outer([-reach, 0, reach], [1, 1])).tolist()
    bounds = west, south, east, north
    return CloseUp(row["building_id"], row["class"], row["score"], row["scene"], outline, lon, lat, bounds)


def drawn(close_up: CloseUp, patch: Patch | None, classes: Classes) -> CloseUp:
    if patch is None:
        return close_up
    canvas = Canvas(close_up.bounds, CLOSE_UP_PX)
    canvas.paste(patch)
    canvas.outline(np.array([close_up.outline]), classes.colours[close_up.grade], 2)
    return replace(close_up, pixels=canvas.pixels)
