"""The kinds of work that a worker does. Each carries a path and places in it, never pixels or weights."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import shapely
from distributed import get_worker

from geodet.detect.tasks import RETRY_PAUSES, TileResult, detect_task
from geodet.errors import InputError
from geodet.grade.buildings import BUILDING, Buildings
from geodet.imagery.grid import Task
from geodet.imagery.scene import Scene
from geodet.pipeline.kept import Arrays
from geodet.pipeline.worker import load_detector, load_grader

Outcome = Arrays | InputError
_WORDS = ("id", "found_in")
_NUMBERS = np.dtype([(name, BUILDING[name]) for name in BUILDING.names or () if not BUILDING[name].hasobject])


class Work(Protocol):
    """Results that are cheapest to make together."""

    @property
    def scene(self) -> Scene: ...

    @property
    def keys(self) -> Sequence[str]:
        """Names each result among the work that is kept on the scene."""

    @property
    def pixels(self) -> int:
        """About how many it decodes."""

    def only(self, keys: Sequence[str]) -> Self: ...

    def do(self, seconds: Counter[str]) -> list[Outcome]:
        """An outcome for each key. Adds the time that it took to `seconds`."""


@dataclass(frozen=True)
class Placed:
    """A model as the workers find it."""

    folder: Path
    device: str

    @property
    def here(self) -> Path:
        return get_worker().local_directory / self.folder


@dataclass(frozen=True)
class Detect:
    """A result for each tile of a task."""

    task: Task
    detector: Placed
    min_score: float | None
    thumbnail_scale: float

    @property
    def scene(self) -> Scene:
        return self.task.scene

    @property
    def keys(self) -> list[str]:
        return [tile_key(number, self.thumbnail_scale) for number in self.task.numbers]

    @property
    def pixels(self) -> int:
        x = self.task.grid.x
        y = self.task.grid.y
        return len(self.task.numbers) * x.span * x.shrink * y.span * y.shrink

    def only(self, keys: Sequence[str]) -> Self:
        numbers = [number for number in self.task.numbers if tile_key(number, self.thumbnail_scale) in keys]
        return replace(self, task=self.task.only(numbers))

    def do(self, seconds: Counter[str]) -> list[Outcome]:
        detector = load_detector(self.detector.here, self.detector.device)
        start = time.perf_counter()
        tiles, detecting = detect_task(detector, self.task, self.min_score, self.thumbnail_scale)
        seconds.update({"read": time.perf_counter() - start - detecting, "detect": detecting})
        by_number = {tile.number: tile for tile in tiles}
        return [_outcome(by_number[number]) for number in self.task.numbers]


def tile_key(number: int, thumbnail_scale: float) -> str:
    return f"tile {number} {thumbnail_scale:g}"


def _outcome(tile: TileResult) -> Outcome:
    return tile.error or [tile.seen, np.frombuffer(tile.ground.wkb, np.uint8), tile.thumbnail]


def tile_result(number: int, outcome: Outcome) -> TileResult:
    if isinstance(outcome, InputError):
        return TileResult(number, error=outcome)
    seen, ground, thumbnail = outcome
    return TileResult(number, seen, shapely.from_wkb(ground.tobytes()), thumbnail)


@dataclass(frozen=True)
class Packed:
    """Buildings as a few strings of bytes. A table that holds objects is pickled value by value, which is slow."""

    numbers: bytes
    words: str
    outlines: bytes

    @classmethod
    def of(cls, buildings: Buildings) -> Self:
        numbers = buildings[list(_NUMBERS.names or ())].astype(_NUMBERS).tobytes()
        words = json.dumps([buildings[name].tolist() for name in _WORDS])
        return cls(numbers, words, shapely.geometrycollections(buildings["outline"].copy()).wkb)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.numbers + self.words.encode() + self.outlines).hexdigest()

    def unpacked(self) -> Buildings:
        numbers = np.frombuffer(self.numbers, _NUMBERS)
        buildings = np.empty(len(numbers), BUILDING)
        buildings[list(_NUMBERS.names or ())] = numbers
        for name, words in zip(_WORDS, json.loads(self.words), strict=True):
            buildings[name] = words
        buildings["outline"] = shapely.get_parts(shapely.from_wkb(self.outlines))
        return buildings


@dataclass(frozen=True)
class Look:
    """One result: what the grader sees in some buildings that lie together."""

    key: str
    scene: Scene
    buildings: Packed
    before: Sequence[Scene]
    """The scenes that these buildings' `before_scene` counts in."""
    grader: Placed
    pixels: int

    @property
    def keys(self) -> list[str]:
        return [self.key]

    def only(self, keys: Sequence[str]) -> Self:
        return self

    def do(self, seconds: Counter[str]) -> list[Outcome]:
        start = time.perf_counter()
        outcome = self._attempt()
        for pause in RETRY_PAUSES:
            if isinstance(outcome, InputError):
                time.sleep(pause)
                outcome = self._attempt()
        seconds.update({"grade": time.perf_counter() - start})
        return [outcome]

    def _attempt(self) -> Outcome:
        from geodet.grade.looks import look

        grader = load_grader(self.grader.here, self.grader.device)
        try:
            return [look(grader, self.scene, self.buildings.unpacked(), self.before)]
        except InputError as error:
            return InputError(*error.args)  # Without the GDAL error behind it, which cannot be unpickled.


def do_all(bundle: Sequence[Work]) -> tuple[list[list[Outcome]], Counter[str]]:
    """A worker runs several of these at once, so that one reads while another has the GPU."""
    seconds = Counter[str]()
    return [work.do(seconds) for work in bundle], seconds
