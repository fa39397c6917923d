"""What a worker does: read tiles, detect buildings, and return boxes."""

import math
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import shapely
from distributed import get_worker

from geodet.boxes import Boxes, Pixels
from geodet.detect.frame import Frame
from geodet.detect.seams import SIGHTING, Sightings
from geodet.detect.tiles import sight
from geodet.errors import InputError
from geodet.imagery.grid import Task
from geodet.imagery.read import TileImage, read_task
from geodet.pipeline.worker import load_detector

# Seconds to wait before each further attempt at a tile. GDAL has already repeated any failed HTTP request.
RETRY_PAUSES = (0, 0.2)


@dataclass(frozen=True)
class Job:
    """What all the tasks of a run share."""

    model: Path
    """Its folder. A relative one lies in the worker's own scratch space."""
    device: str
    min_score: float | None
    thumbnail_scale: float


@dataclass(frozen=True)
class TileResult:
    """Boxes and ground are in the scene's `Frame`."""

    number: int
    seen: Sightings = field(default_factory=lambda: np.empty(0, SIGHTING))
    ground: shapely.Geometry = field(default_factory=shapely.Polygon)
    """What was assessed."""
    thumbnail: Pixels = field(default_factory=lambda: np.empty((0, 0, 4), np.uint8))
    error: InputError | None = None

    @property
    def status(self) -> str:
        return "failed" if self.error else "empty" if self.ground.is_empty else "assessed"


@dataclass
class Report:
    results: list[list[TileResult]] = field(default_factory=list)
    """For each task, its tiles in order."""
    seconds: dict[str, float] = field(default_factory=lambda: {"read": 0, "detect": 0})


def run_tasks(job: Job, tasks: Sequence[Task]) -> Report:
    """A worker runs several of these at once, so that one reads while another has the GPU."""
    detector = load_detector(get_worker().local_directory / job.model, job.device)
    report, start = Report(), time.perf_counter()
    for task in tasks:
        results: list[TileResult] = []
        frame = Frame(task.grid)
        with closing(_read(task, results)) as images:  # GDAL must close a file in the thread that opened it.
            while batch := list(islice(images, detector.batch_size)):
                before = time.perf_counter()
                found = detector.detect([image.pixels for image in batch], job.min_score)
                report.seconds["detect"] += time.perf_counter() - before
                results += [_result(*pair, frame, job) for pair in zip(batch, found, strict=True)]
        report.results.append(sorted(results, key=lambda result: result.number))
    report.seconds["read"] = time.perf_counter() - start - report.seconds["detect"]
    return report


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
            plain = InputError(*error.args)  # Dask would send the GDAL error behind it too, which cannot be unpickled.
            unusable += [TileResult(number, error=plain) for number in missing]
            return
        time.sleep(pauses[0])
        for number in missing:
            yield from _read(task.only([number]), unusable, pauses[1:])


def _result(image: TileImage, boxes: Boxes, frame: Frame, job: Job) -> TileResult:
    seen = sight(boxes[image.shows(boxes.xyxy)], frame.window(image.tile).tolist(), image.tile.number)
    return TileResult(image.tile.number, seen, frame.from_map(image.ground), _thumbnail(image, job.thumbnail_scale))


def _thumbnail(image: TileImage, scale: float) -> Pixels:
    """The tile for the run's preview, with the valid pixels as a fourth band."""
    size = math.ceil(image.tile.width * scale), math.ceil(image.tile.height * scale)
    # Averaging every pixel would cost a tenth of the network's time.
    sampled = cv2.resize(image.pixels, (2 * size[0], 2 * size[1])) if scale < 0.5 else image.pixels
    small = cv2.cvtColor(cv2.resize(sampled, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2RGBA)
    if image.valid is not None:
        small[..., 3] = 255 * cv2.resize(image.valid.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(small, np.uint8)
