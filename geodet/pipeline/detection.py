"""The first stage: has the workers detect in every tile, of the before imagery and then of the after imagery."""

from collections import Counter
from collections.abc import Iterable, Iterator

from geodet.detect.scene import DetectedScene
from geodet.detect.tasks import TileResult
from geodet.errors import InputError
from geodet.pipeline.dispatch import Dispatcher
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.pipeline.status import Progress
from geodet.pipeline.task import Detect, Placed, tile_key, tile_result


class Detection:
    """The workers start as soon as this is made."""

    def __init__(self, plan: Plan, dispatcher: Dispatcher, progress: Progress) -> None:
        self._checkpoint = dispatcher.checkpoint
        self._progress = progress
        detector = Placed(dispatcher.cluster.folder(plan.model), dispatcher.cluster.device)
        works = [
            Detect(task, detector, plan.least_score, plan.thumbnail_scale)
            for part in (*plan.before, *plan.scenes)
            for task in part.tasks
        ]
        keys = [key for work in works for key in work.keys]
        self._total = len(keys)
        self._done = sum(key in self._checkpoint for key in keys)
        self.tiles = Counter(assessed=0, empty=0, failed=0, resumed=self._done)
        self.failures: list[InputError] = []
        self._outcomes = dispatcher.start(works, self._arrived)
        self._arrived(0)

    @property
    def finished(self) -> bool:
        return self._done == self._total

    def scene(self, part: ScenePlan) -> DetectedScene:
        """Waits for a scene's tiles. Scenes must be asked for in the plan's order."""
        detected = DetectedScene(part.frame, self._tiles(part))
        if failure := detected.failure:
            self.failures.append(failure)
        return detected

    def saved(self, part: ScenePlan, numbers: Iterable[int]) -> Iterator[TileResult]:
        """Those of the tiles that did not fail, with their thumbnails."""
        for number in numbers:
            if (key := tile_key(part.scene, number)) in self._checkpoint:
                yield tile_result(number, self._checkpoint.load(key))

    def _tiles(self, part: ScenePlan) -> Iterator[TileResult]:
        for task in part.tasks:
            for number, outcome in zip(task.numbers, next(self._outcomes), strict=True):
                tile = tile_result(number, outcome)
                self.tiles[tile.status] += 1
                yield tile

    def _arrived(self, tiles: int) -> None:
        self._done += tiles
        self._progress("Detecting", self._done, self._total)
