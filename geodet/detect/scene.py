"""From the tiles of one scene to one box per building, and to what became of its ground."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import shapely

from geodet.boxes import Boxes, Floats, corners
from geodet.detect.frame import Frame
from geodet.detect.tasks import TileResult, detect_task
from geodet.detect.tiles import merge_sighted
from geodet.errors import InputError
from geodet.imagery.grid import Tiling, plan_grid, plan_tasks
from geodet.imagery.scene import Scene, to_map
from geodet.inference.detector import Detector

# In pixels. Snapping closes the hairlines that rounding leaves between tiles; smoothing flattens a collar's stairs.
SNAP = 1 / 8
SMOOTH = 3


@dataclass(frozen=True)
class Ground:
    """A scene's ground in longitude and latitude, by what became of it."""

    assessed: shapely.Geometry
    empty: shapely.Geometry
    failed: shapely.Geometry


class DetectedScene:
    """What the detector found in each tile of a scene."""

    def __init__(self, frame: Frame, tiles: Iterable[TileResult]) -> None:
        self.frame = frame
        self._tiles = [replace(tile, thumbnail=tile.thumbnail[:0].copy()) for tile in tiles]

    @property
    def failure(self) -> InputError | None:
        """Why some tiles could not be read, if any could not."""
        errors = [tile.error for tile in self._tiles if tile.error]
        if not errors:
            return None
        return InputError(errors[0].where, f"{errors[0].cause}, in {len(errors)} of its tiles", errors[0].fix)

    def merged(self, least: Floats) -> Boxes:
        """One box per building in the frame's pixels, from the boxes that reach the `least` score of their class."""
        return merge_sighted(
            tile.seen.compress(tile.seen["score"] >= least[tile.seen["label"]]) for tile in self._tiles
        )

    def in_scene_pixels(self, least: Floats) -> Boxes:
        """The merged boxes in the file's own columns and rows, as labels are."""
        boxes = self.merged(least)
        frame_to_scene = ~self.frame.grid.scene.transform @ self.frame.grid.transform
        shapes = to_map(shapely.polygons(corners(boxes.xyxy)), frame_to_scene)
        return replace(boxes, xyxy=shapely.bounds(shapes))

    def ground(self) -> Ground:
        frame = self.frame
        lost_tiles = [frame.from_map(frame.grid.tile(tile.number).outline) for tile in self._tiles if tile.error]
        assessed = _joined([tile.ground for tile in self._tiles]).simplify(SMOOTH)
        failed = _joined(lost_tiles)
        empty = _joined([frame.from_map(frame.grid.scene.outline)]) - assessed - failed
        return Ground(*frame.shapes_in_lonlat([assessed, empty, failed]))


def _joined(shapes: list[shapely.Geometry]) -> shapely.Geometry:
    return shapely.union_all(shapely.set_precision(np.array(shapes, object), SNAP))


def detect_scene(detector: Detector, scene: Scene, tiling: Tiling, min_score: float | None) -> DetectedScene:
    """Detect in this thread what a run has its workers detect. A tile that cannot be read is an error here."""
    tiles = [tile for task in plan_tasks(scene, tiling) for tile in detect_task(detector, task, min_score)[0]]
    detected = DetectedScene(Frame(plan_grid(scene, tiling)), tiles)
    if failure := detected.failure:
        raise failure
    return detected
