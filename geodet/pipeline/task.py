"""What a worker does: read tiles, detect buildings, and return boxes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from distributed import get_worker

from geodet.detect.tasks import TileResult as TileResult
from geodet.detect.tasks import detect_task
from geodet.imagery.grid import Task
from geodet.pipeline.worker import load_detector


@dataclass(frozen=True)
class Job:
    """What all the tasks of a run share."""

    model: Path
    """Its folder. A relative one lies in the worker's own scratch space."""
    device: str
    min_score: float | None
    thumbnail_scale: float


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
        tiles, seconds = detect_task(detector, task, job.min_score, job.thumbnail_scale)
        report.results.append(tiles)
        report.seconds["detect"] += seconds
    report.seconds["read"] = time.perf_counter() - start - report.seconds["detect"]
    return report
