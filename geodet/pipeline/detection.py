"""The first stage: has the workers detect in every tile, of the before imagery and then of the after imagery."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from geodet.boxes import Pixels
from geodet.detect.scene import DetectedScene
from geodet.detect.tasks import TileResult
from geodet.detect.thumbnails import smaller
from geodet.errors import InputError
from geodet.pipeline.dispatch import Dispatcher
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.pipeline.status import Progress
from geodet.pipeline.task import Detect, Placed, tile_key, tile_result


class Detection:
    """The workers start as soon as this is made."""

    def __init__(self, plan: Plan, dispatcher: Dispatcher, progress: Progress) -> None:
        self._plan = plan
        self._dispatcher = dispatcher
        self._progress = progress
        self._after = {part.scene.name: self._works(part, self._kept_scale(part)) for part in plan.scenes}
        self._failed_tiles = defaultdict[str, set[int]](set)
        works = [work for part in plan.before for work in self._works(part, thumbnail_scale=0)]
        works += [work for scene in self._after.values() for work in scene]
        self._total = sum(len(work.keys) for work in works)
        self._done = sum(len(dispatcher.kept.keys(work.scene).intersection(work.keys)) for work in works)
        self.tiles = Counter(assessed=0, empty=0, failed=0, resumed=self._done)
        self.failures: list[InputError] = []
        self._outcomes = dispatcher.start(works, self._arrived)
        self._arrived(0)

    @property
    def finished(self) -> bool:
        return self._done == self._total

    def scene(self, part: ScenePlan) -> DetectedScene:
        """Waits for a scene's tiles. Scenes must be asked for in the plan's order."""
        # How a scene is cut into tasks depends on the run's other scenes, and its result must not.
        detected = DetectedScene(part.frame, sorted(self._tiles(part), key=lambda tile: tile.number))
        if failure := detected.failure:
            self.failures.append(failure)
        return detected

    def thumbnails(self, part: ScenePlan, numbers: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
        """Of those tiles of an after scene that were assessed, each with its number."""
        wanted = set(numbers) - self._failed_tiles[part.scene.fingerprint]
        works = []
        for work in self._after[part.scene.name]:
            if chosen := [number for number in work.task.numbers if number in wanted]:
                works.append(replace(work, task=work.task.only(chosen)))
        for work, outcomes in zip(works, self._dispatcher.start(works, urgent=True), strict=True):
            for tile in map(tile_result, work.task.numbers, outcomes):
                if tile.thumbnail.size:
                    yield tile.number, smaller(tile.thumbnail, self._plan.thumbnail_scale / work.thumbnail_scale)

    def _works(self, part: ScenePlan, thumbnail_scale: float) -> list[Detect]:
        cluster = self._dispatcher.cluster
        detector = Placed(cluster.folder(self._plan.model), cluster.device)
        return [Detect(task, detector, self._plan.least_score, thumbnail_scale) for task in part.tasks]

    def _kept_scale(self, part: ScenePlan) -> float:
        """A smaller run made larger thumbnails, which serve this one too."""
        kept = self._dispatcher.kept.keys(part.scene)
        scales = [self._plan.thumbnail_scale]
        while kept and scales[-1] < 1:
            scales.append(2 * scales[-1])
        numbers = part.numbers
        return max(scales, key=lambda scale: sum(tile_key(number, scale) in kept for number in numbers))

    def _tiles(self, part: ScenePlan) -> Iterator[TileResult]:
        for task in part.tasks:
            for number, outcome in zip(task.numbers, next(self._outcomes), strict=True):
                tile = tile_result(number, outcome)
                self.tiles[tile.status] += 1
                if tile.error:
                    self._failed_tiles[part.scene.fingerprint].add(number)
                yield tile

    def _arrived(self, tiles: int) -> None:
        self._done += tiles
        self._progress("Detecting", self._done, self._total)
