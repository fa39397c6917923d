"""Merges overlapping scenes, whatever their grids, by the seam rule. The later capture wins.

Everything here is in degrees, with longitudes that do not wrap within the run.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, corners
from geodet.detect.seams import JOINED, SIGHTING, Sightings, merge_seams

DETECTION = np.dtype([("corners", "<f8", (4, 2)), ("score", "<f4"), ("label", "<i4"), ("scene", "<i4")])
Detections = NDArray[np.void]

# A box this close to the edge of what its scene shows may be cut: 1.5 m, in degrees of latitude.
REACH = 1.5 / 111_000
# The side of a slanted box faces each compass direction within 66 degrees of its normal.
FACING = 0.4
# The files of one flight or one export are stamped seconds or minutes apart, and none of them supersedes another.
CAPTURE_GAP_S = 3600


def captures(times: Floats) -> Floats:
    """Give scenes that follow each other closely the time of the first of them. NaN, for unknown, stays."""
    known = np.unique(times[~np.isnan(times)])
    starts = np.append(known[np.diff(known, prepend=-np.inf) >= CAPTURE_GAP_S], np.nan)  # NaN sorts last.
    return starts[np.searchsorted(starts, times, "right") - 1]


class SceneMerger:
    """Takes scenes in order, and holds only the detections that lie on a scene still to come."""

    def __init__(self, footprints: Sequence[shapely.Geometry], captured: Floats) -> None:
        """`captured` is each scene's time in seconds, NaN where unknown."""
        self._captured = captured
        latitude = shapely.get_y(shapely.centroid(footprints))
        self._squeeze = np.cos(np.radians(latitude))
        self._tree = shapely.STRtree(shapely.buffer(footprints, 3 * REACH / self._squeeze, quad_segs=1))
        self._waiting: dict[int, list[Detections]] = defaultdict(list)
        self._assessed: dict[int, shapely.Geometry] = {}

    def add(self, scene: int, found: Detections) -> Detections:
        """Take some of a scene's detections, and hand back those that no other scene can dispute."""
        box, other = self._scenes_under(found)
        disputed = np.isin(np.arange(len(found)), box[other != scene])
        self._waiting[scene].append(found.compress(disputed))
        return found.compress(~disputed)

    def finish(self, scene: int, assessed: shapely.Geometry) -> Detections:
        """End a scene, given the ground where it had valid pixels, and hand back the detections that are now final."""
        shapely.prepare(assessed)
        self._assessed[scene] = assessed
        found = np.concatenate([np.empty(0, DETECTION), *self._waiting.pop(scene, [])])
        if not len(found):
            return found
        found = self._merge(found.compress(~self.outdated(found, scene)), self._squeeze[scene])
        box, other = self._scenes_under(found)
        never = len(self._captured)
        upcoming = np.full(len(found), never)
        np.minimum.at(upcoming, box[other > scene], other[other > scene])
        for later in np.unique(upcoming[upcoming < never]).tolist():
            self._waiting[later].append(found.compress(upcoming == later))
        return found.compress(upcoming == never)

    def _scenes_under(self, found: Detections) -> Integers:
        """(2, n): pairs of a detection and a scene that it lies on or next to."""
        return self._tree.query(shapely.polygons(found["corners"]), "intersects")

    def outdated(self, found: Detections, scene: int) -> NDArray[np.bool_]:
        """Which lie wholly on ground that a later capture assessed. A house that has since gone must not stay."""
        outdated = np.zeros(len(found), bool)
        for other in self._tree.query(self._tree.geometries[scene]).tolist():
            older = self._captured[found["scene"]] < self._captured[other]
            if other in self._assessed and older.any():
                outdated[older] |= shapely.covers(self._assessed[other], shapely.polygons(found["corners"][older]))
        return outdated

    def _merge(self, found: Detections, squeeze: float) -> Detections:
        scale = np.array([squeeze, 1])  # Makes a step east as long on the ground as a step north.
        recency = np.nan_to_num(self._captured[found["scene"]], nan=-np.inf)
        kept, merged = merge_seams(self._sightings(found, scale), REACH, recency)
        found, joined = found.take(kept), merged["view"] == JOINED
        found["corners"][joined] = corners(merged["xyxy"][joined]) / scale
        return found

    def _sightings(self, found: Detections, scale: Floats) -> Sightings:
        quad = found["corners"] * scale
        centre = quad.mean(axis=1, keepdims=True)
        spokes = (quad + np.roll(quad, 1, axis=1)) / 2 - centre
        normals = spokes / np.linalg.norm(spokes, axis=2, keepdims=True).clip(1e-12)
        beyond = (centre + spokes + REACH * normals) / scale
        ground = np.array([self._assessed[scene] for scene in found["scene"].tolist()], object)
        is_cut = ~shapely.contains_xy(ground[:, None], beyond[..., 0], beyond[..., 1])
        # A slanted box is measured by the ellipse inside it, since its own bounds can be twice its size.
        half = np.hypot(spokes[:, 0], spokes[:, 1])
        seen = np.empty(len(found), SIGHTING)
        seen["xyxy"] = np.hstack([centre[:, 0] - half, centre[:, 0] + half])
        seen["cut"] = (is_cut[..., None] & (np.dstack([-normals, normals]) > FACING)).any(axis=1)
        seen["score"], seen["label"], seen["view"] = found["score"], found["label"], found["scene"]
        return seen
