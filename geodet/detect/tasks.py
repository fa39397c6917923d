"""Reads the tiles of one task, and finds the boxes in each."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import shapely

from geodet.boxes import Boxes, Pixels
from geodet.detect.frame import Frame
from geodet.detect.seams import SIGHTING, Sightings
from geodet.detect.thumbnails import thumbnail
from geodet.detect.tiles import sight
from geodet.errors import InputError
from geodet.imagery.grid import Task
from geodet.imagery.read import TileImage, read_task
from geodet.inference.detector import Detector

# Seconds to wait before each further attempt at a tile. GDAL has already repeated any failed HTTP request.
RETRY_PAUSES = (0, 0.2)


def _no_thumbnail() -> Pixels:
    return np.empty((0, 0, 4), np.uint8)


@dataclass(frozen=True)
class TileResult:
    """Boxes and ground are in the pixels of the scene's `Frame`."""

    number: int
    seen: Sightings = field(default_factory=lambda: np.empty(0, SIGHTING))
    ground: shapely.Geometry = field(default_factory=shapely.Polygon)
    """What was assessed."""
    thumbnail: Pixels = field(default_factory=_no_thumbnail)
    error: InputError | None = None

    @property
    def status(self) -> str:
        if self.error:
            return "failed"
        return "empty" if self.ground.is_empty else "assessed"


def detect_task(
    detector: Detector, task: Task, min_score: float | None, thumbnail_scale: float = 0
) -> tuple[list[TileResult], float]:
    """Every tile of the task in order, and the seconds spent in the detector. A tile that cannot be read says why."""
    results: list[TileResult] = []
    frame = Frame(task.grid)
    seconds = 0.0
    with closing(_read(task, results)) as images:  # GDAL must close a file in the thread that opened it.
        while batch := list(islice(images, detector.batch_size)):
            start = time.perf_counter()
            found = detector.detect([image.pixels for image in batch], min_score)
            seconds += time.perf_counter() - start
            for image, boxes in zip(batch, found, strict=True):
                results.append(_result(image, boxes, frame, thumbnail_scale))
    return sorted(results, key=lambda result: result.number), seconds


def _read(task: Task, unusable: list[TileResult], pauses: Sequence[float] = RETRY_PAUSES) -> Generator[TileImage]:
    """Yield the tiles that show ground. After a failure each is tried alone, so that a bad block costs few."""
    missing = list(task.numbers)
    try:
        for image in read_task(task):
            missing.remove(image.tile.number)
            if image.empty:
                unusable.append(TileResult(image.tile.number))
            else:
                yield image
    except InputError as error:
        if not pauses:
            plain = InputError(*error.args)  # The GDAL error behind it cannot be unpickled in another process.
            unusable += [TileResult(number, error=plain) for number in missing]
            return
        time.sleep(pauses[0])
        for number in missing:
            yield from _read(task.only([number]), unusable, pauses[1:])


def _result(image: TileImage, boxes: Boxes, frame: Frame, thumbnail_scale: float) -> TileResult:
    shown = boxes[image.shows(boxes.xyxy)]
    seen = sight(shown, frame.window(image.tile).tolist(), image.tile.number)
    small = thumbnail(image, thumbnail_scale) if thumbnail_scale else _no_thumbnail()
    return TileResult(image.tile.number, seen, frame.from_map(image.ground), small)
