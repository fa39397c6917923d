"""Compares the outlines that different scenes give, and joins the pieces of a building that their edges cut."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, area, intersection
from geodet.detect.places import REACH_M, holds, metres_between, unbroken
from geodet.detect.seams import SIGHTING, Sightings, is_piece
from geodet.lonlat import Plane, Shapes, conform, metres_per_degree

RECTANGLE = np.dtype([("centre", "<f8", 2), ("spokes", "<f8", (2, 2)), ("cut", "?", 4)])
Rectangles = NDArray[np.void]
"""The smallest rectangle around each outline, at whatever slant: its centre in degrees, the steps in metres from there
to the middles of two neighbouring sides, and whether its scene's edge cuts it in the west, south, east and north."""

_FACING = 0.4
"""The side of a slanted rectangle faces each compass direction within 66 degrees of its normal."""
_TINY = 1e-9


def rectangles(shapes: Shapes, ground: shapely.Geometry) -> Rectangles:
    """Describe the outlines of one scene, which shows `ground`."""
    shapes = unbroken(shapes)
    origin = shapely.bounds(shapes)[:, :2]
    scale = metres_per_degree(origin[:, 1])
    owner = shapely.get_coordinates(shapes, return_index=True)[1]
    in_metres = shapely.transform(shapes, lambda lonlat: (lonlat - origin[owner]) * scale[owner])
    envelopes = shapely.oriented_envelope(in_metres)
    has_area = shapely.get_num_coordinates(envelopes) == 5
    corners = np.zeros((len(shapes), 4, 2))
    corners[has_area] = shapely.get_coordinates(envelopes[has_area]).reshape(-1, 5, 2)[:, :4]

    middle = corners.mean(axis=1, keepdims=True)
    spokes = (corners + np.roll(corners, 1, axis=1)) / 2 - middle
    normals = spokes / np.linalg.norm(spokes, axis=2, keepdims=True).clip(_TINY)
    beyond = origin[:, None] + (middle + spokes + REACH_M * normals) / scale[:, None]
    side_is_cut = ~holds(ground, beyond)
    side_faces = np.dstack([-normals, normals]) > _FACING

    found = np.empty(len(shapes), RECTANGLE)
    found["centre"] = origin + middle[:, 0] / scale
    found["spokes"] = spokes[:, :2]
    found["cut"] = (side_is_cut[..., None] & side_faces).any(axis=1)
    return found


@dataclass(frozen=True)
class Overlap:
    """The areas of pairs of rectangles, and what each pair shares, in square metres."""

    a: Floats
    b: Floats
    shared: Floats

    @property
    def iou(self) -> Floats:
        return self.shared / (self.a + self.b - self.shared).clip(_TINY)

    @property
    def of_smaller(self) -> Floats:
        return self.shared / np.minimum(self.a, self.b).clip(_TINY)


def overlap(a: Rectangles, b: Rectangles) -> Overlap:
    """Measured along the longest side of the two, since the upright boxes of a slanted terrace overlap by half."""
    spokes = np.concatenate([a["spokes"], b["spokes"]], axis=1)
    lengths = np.linalg.norm(spokes, axis=2)
    longest = spokes[np.arange(len(spokes)), lengths.argmax(axis=1)]
    along = longest / lengths.max(axis=1, keepdims=True).clip(_TINY)
    across = along[:, ::-1] * (-1, 1)
    box_a, box_b = _boxes(a, b, np.stack([along, across], axis=2))
    return Overlap(area(box_a), area(box_b), intersection(box_a, box_b))


def are_pieces(a: Rectangles, b: Rectangles) -> NDArray[np.bool_]:
    """Whether one of each pair is a piece of the other, or both are pieces of one building, by the seam rule."""
    box_a, box_b = _boxes(a, b, np.eye(2))
    return is_piece(_as_sightings(box_a, a, view=0), _as_sightings(box_b, b, view=1), REACH_M)


def _boxes(a: Rectangles, b: Rectangles, axes: Floats) -> tuple[Floats, Floats]:
    """Both as boxes along the columns of `axes`, in metres from the centre of `a`.

    A slanted rectangle is measured by the ellipse inside it, since its own bounds can be twice its size.
    """
    half_a = np.linalg.norm(a["spokes"] @ axes, axis=1)
    half_b = np.linalg.norm(b["spokes"] @ axes, axis=1)
    centre_b = (metres_between(a["centre"], b["centre"])[:, None] @ axes)[:, 0]
    return np.hstack([-half_a, half_a]), np.hstack([centre_b - half_b, centre_b + half_b])


def _as_sightings(boxes: Floats, described: Rectangles, view: int) -> Sightings:
    seen = np.zeros(len(boxes), SIGHTING)
    seen["xyxy"] = boxes
    seen["cut"] = described["cut"]
    seen["seen_by"] = view
    return seen


def join(pieces: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """One outline over all the pieces. Boxes make a box."""
    shapes = np.array(pieces, object)
    plane = Plane(*shapely.get_coordinates(shapes)[0])
    in_metres = shapely.make_valid(plane.project(shapes), method="structure")
    if (shapely.get_num_coordinates(shapes) == 5).all():
        joined = shapely.oriented_envelope(shapely.union_all(in_metres))
    else:
        widened = shapely.union_all(shapely.buffer(in_metres, REACH_M, join_style="mitre"))
        joined = shapely.buffer(widened, -REACH_M, join_style="mitre")
        if joined.geom_type != "Polygon" or joined.is_empty:
            joined = shapely.union_all(in_metres).convex_hull
    return conform(shapely.transform(np.array([joined]), plane.degrees))[0]
