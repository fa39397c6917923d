"""Boxes on the Earth."""

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Boxes, Floats, corners
from geodet.detect.frame import Frame
from geodet.detect.seams import checksum
from geodet.lonlat import DECIMALS, Plane

DETECTION = np.dtype([("corners", "<f8", (4, 2)), ("score", "<f4"), ("label", "<i4")])
Detections = NDArray[np.void]
"""Each box's corners in longitude and latitude, in order around it."""


def place(boxes: Boxes, frame: Frame, area: shapely.Geometry | None = None) -> Detections:
    """From a frame's pixels to the Earth. Only the boxes that meet `area` are kept."""
    found = np.empty(len(boxes), DETECTION)
    found["corners"] = frame.lonlat(corners(boxes.xyxy))
    found["score"] = boxes.score
    found["label"] = boxes.label
    if area is None:
        return found
    shapely.prepare(area)
    return found.compress(shapely.intersects(area, shapely.polygons(found["corners"])))


def bounds_on(plane: Plane, found: Detections) -> Floats:
    """(n, 4): the bounds of each box in metres."""
    metres = plane.metres(found["corners"])
    return np.hstack([metres.min(axis=1), metres.max(axis=1)])


def ids(found: Detections) -> NDArray[np.object_]:
    """An id follows from the place and the class alone, so it is the same wherever and however the run is made."""
    rounded = (found["corners"].reshape(-1, 8) % 360 * 10**DECIMALS).round()
    return np.array([f"{number:016x}" for number in checksum(*rounded.T, found["label"]).tolist()], object)
