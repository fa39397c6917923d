"""Turns tile results into final detections and coverage, scene by scene, holding little at a time."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import corners
from geodet.detect.scenes import DETECTION, Detections, SceneMerger, captures
from geodet.detect.seams import Sightings
from geodet.detect.tiles import TileMerger
from geodet.errors import InputError
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.pipeline.task import TileResult

# Within a large scene, boxes move on whenever about this many more have come.
PIECE_BOXES = 4000
# In pixels. Snapping closes the hairlines that rounding leaves between tiles; smoothing flattens a collar's stairs.
SNAP, SMOOTH = 1 / 8, 3


class Assembler:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._thresholds = plan, np.array(plan.thresholds)
        times = np.array([part.scene.datetime.timestamp() if part.scene.datetime else np.nan for part in plan.scenes])
        self._scenes = SceneMerger([part.footprint for part in plan.scenes], captures(times))
        self.coverage: list[tuple[str, str, shapely.Geometry]] = []
        """Rows of scene, status and ground."""
        self.failures: list[InputError] = []

    def detections(self, results: Callable[[ScenePlan], Iterable[list[TileResult]]]) -> Iterator[Detections]:
        for index, part in enumerate(self._plan.scenes):
            merger, settled, waiting = TileMerger(), 0, set(part.numbers)
            ground, failed = [], []
            for tiles in results(part):
                for tile in tiles:
                    merger.add(tile.seen.compress(self._is_strong(tile.seen)))
                    waiting.remove(tile.number)
                    ground.append(tile.ground)
                failed += [tile for tile in tiles if tile.error]
                if waiting and len(merger) > settled + PIECE_BOXES:
                    yield self._scenes.add(index, self._placed(merger.settle(part.frame.top(waiting)), index))
                    settled = len(merger)
            yield self._scenes.add(index, self._placed(merger.settle(np.inf), index))
            yield self._scenes.finish(index, self._cover(part, ground, failed))

    def weak(self, index: int, seen: Sightings) -> Detections:
        """The boxes below the thresholds that no later capture replaces, once every scene is done."""
        found = self._placed(seen.compress(~self._is_strong(seen)), index)
        return found.compress(~self._scenes.outdated(found, index))

    def _is_strong(self, seen: Sightings) -> NDArray[np.bool_]:
        return seen["score"] >= self._thresholds[seen["label"]]

    def _placed(self, seen: Sightings, index: int) -> Detections:
        part = self._plan.scenes[index]
        found = np.empty(len(seen), DETECTION)
        found["corners"] = part.frame.lonlat(corners(seen["xyxy"]))
        found["score"], found["label"], found["scene"] = seen["score"], seen["label"], index
        if part.area is None:
            return found
        shapely.prepare(part.area)
        return found.compress(shapely.intersects(part.area, shapely.polygons(found["corners"])))

    def _cover(self, part: ScenePlan, ground: list[shapely.Geometry], failed: list[TileResult]) -> shapely.Geometry:
        """Record what became of the scene's ground, and return all that was assessed."""
        frame = part.frame
        lost = [frame.from_map(frame.grid.tile(tile.number).outline) for tile in failed]
        assessed, holes = (shapely.union_all(shapely.set_precision(shapes, SNAP)) for shapes in (ground, lost))
        assessed = assessed.simplify(SMOOTH)
        empty = shapely.set_precision(frame.from_map(part.scene.outline), SNAP) - assessed - holes
        shapes = frame.shapes_in_lonlat([assessed, empty, holes])
        for status, shape in zip(("assessed", "empty", "failed"), shapes, strict=True):
            shape = shape if part.area is None else (shape & part.area).buffer(0)
            if shape.area:
                self.coverage.append((part.scene.name, status, shape))
        if failed and (error := failed[0].error):
            self.failures.append(InputError(error.where, f"{error.cause}, in {len(failed)} of its tiles", error.fix))
        return shapes[0]
