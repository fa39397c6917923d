"""A local worker process, and the models that any worker keeps loaded.

`geodet.pipeline.processes` starts this module with its own process id, the device, the number of threads and the
models' folders, and later writes the scheduler's invitation to its standard input.
"""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from geodet.errors import GeodetError
from geodet.inference.detector import Detector
from geodet.inference.devices import require_device
from geodet.inference.models import find_grader, find_model

if TYPE_CHECKING:
    from geodet.inference.grader import Grader

# A worker of a shared cluster serves several runs at once.
MODELS_KEPT = 4
WATCH_SECONDS = 0.5
_loading_detector = threading.Lock()
_loading_grader = threading.Lock()


def load_detector(folder: Path, device: str) -> Detector:
    with _loading_detector:
        return _detector(folder, device)


def load_grader(folder: Path, device: str) -> "Grader":
    with _loading_grader:
        return _grader(folder, device)


@lru_cache(MODELS_KEPT)
def _detector(folder: Path, device: str) -> Detector:
    return Detector(find_model(folder), require_device(device))


@lru_cache(MODELS_KEPT)
def _grader(folder: Path, device: str) -> "Grader":
    from geodet.inference.grader import Grader

    return Grader(find_grader(folder), require_device(device))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's business.
    gc.disable()  # Imports make no garbage, and looking for it is a tenth of their time.
    coordinator, device, threads, detector, *graders = sys.argv[1:]
    threading.Thread(target=_end_with, args=[int(coordinator)], daemon=True).start()

    loading = _preload(load_detector, Path(detector), device)
    # These take as long to import as the model does to compile, and the scheduler to start.
    import geodet.pipeline.task  # noqa: F401
    from geodet.pipeline.loopback import serve_worker

    # On Windows, no native library can load while another thread waits on a pipe.
    loading.join()
    invitation = sys.stdin.readline().strip()
    for grader in graders:
        _preload(load_grader, Path(grader), device)
    gc.freeze()
    gc.enable()
    serve_worker(invitation, int(threads))


def _preload(load: Callable[[Path, str], object], folder: Path, device: str) -> threading.Thread:
    def attempt() -> None:
        with contextlib.suppress(GeodetError):  # The first task meets it again, and reports it.
            load(folder, device)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    return thread


def _end_with(pid: int) -> None:
    """However the coordinator ends, even by SIGKILL, no worker outlives it."""
    with contextlib.suppress(psutil.NoSuchProcess):
        coordinator = psutil.Process(pid)
        while coordinator.is_running() and coordinator.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(0)
