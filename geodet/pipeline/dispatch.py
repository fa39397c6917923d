"""Gets every tile's result in the plan's order: from the checkpoint if it is there, and otherwise from the workers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from distributed import KilledWorker

from geodet.errors import InputError
from geodet.imagery.grid import Task
from geodet.imagery.hrefs import redact
from geodet.pipeline.checkpoint import Checkpoint
from geodet.pipeline.cluster import Cluster
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.pipeline.status import Progress
from geodet.pipeline.task import Job, Report, TileResult, run_tasks

# Dask spends some milliseconds on a task, so small files travel together until they make this many pixels.
BUNDLE_PIXELS = 3 << 20


class Dispatcher:
    """The workers start as soon as this is made."""

    def __init__(self, plan: Plan, cluster: Cluster, checkpoint: Checkpoint, progress: Progress) -> None:
        self._checkpoint, self._progress, self._check = checkpoint, progress, cluster.check
        self._saved = {part.scene.name: checkpoint.numbers(part.scene) for part in plan.scenes}
        missing = [
            task.only(numbers)
            for part in plan.scenes
            for task in part.tasks
            if (numbers := [number for number in task.numbers if number not in self._saved[part.scene.name]])
        ]
        self._total = sum(len(part.numbers) for part in plan.scenes)
        self._done = self._total - sum(len(task.numbers) for task in missing)
        self.tiles = Counter(assessed=0, empty=0, failed=0, resumed=self._done)
        self.seconds = Counter[str]()
        job, bundles = Job(cluster.model, cluster.device, plan.least_score, plan.thumbnail_scale), _bundles(missing)
        outcomes = cluster.map(partial(run_tasks, job, bundle) for bundle in bundles)
        self._fresh = self._receive(zip(bundles, outcomes, strict=True))
        progress("Detecting", self._done, self._total)

    def results(self, part: ScenePlan) -> Iterator[list[TileResult]]:
        """Each task's tiles. Scenes must be asked for in the plan's order."""
        for task in part.tasks:
            self._check()
            tiles = list(self._checkpoint.load(part.scene, self._saved[part.scene.name].intersection(task.numbers)))
            if len(tiles) < len(task.numbers):
                tiles += next(self._fresh)
            self.tiles.update(tile.status for tile in tiles)
            yield sorted(tiles, key=lambda tile: tile.number)

    def _receive(self, outcomes: Iterable[tuple[list[Task], Report | Exception]]) -> Iterator[list[TileResult]]:
        for bundle, outcome in outcomes:
            report = outcome if isinstance(outcome, Report) else Report([_lost(task, outcome) for task in bundle])
            self.seconds.update(report.seconds)
            for task, tiles in zip(bundle, report.results, strict=True):
                self._checkpoint.save(task.scene, tiles)
                self._done += len(tiles)
            self._progress("Detecting", self._done, self._total)
            yield from report.results


def _bundles(tasks: list[Task]) -> list[list[Task]]:
    bundles: list[list[Task]] = []
    room = 0
    for task in tasks:
        x, y = task.grid.x, task.grid.y
        decoded = len(task.numbers) * x.span * x.shrink * y.span * y.shrink
        if decoded > room:
            bundles.append([])
            room = BUNDLE_PIXELS
        bundles[-1].append(task)
        room -= decoded
    return bundles


def _lost(task: Task, error: Exception) -> list[TileResult]:
    cause = "its worker kept dying" if isinstance(error, KilledWorker) else redact(f"{type(error).__name__}: {error}")
    fault = InputError(task.scene.location, f"cannot be processed ({cause})", "Check the file, and the workers' memory")
    return [TileResult(number, error=fault) for number in task.numbers]
