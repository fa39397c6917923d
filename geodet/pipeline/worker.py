"""A local worker process, and the detectors that any worker keeps loaded.

`geodet.pipeline.processes` starts this module with the model's folder, the device and the number of threads, and
later writes the scheduler's address to its standard input.
"""

import contextlib
import gc
import os
import queue
import signal
import sys
import threading
from functools import lru_cache
from pathlib import Path

from geodet.errors import GeodetError
from geodet.inference.detector import Detector
from geodet.inference.devices import choose_device
from geodet.inference.models import find_model

# A worker of a shared cluster serves several runs at once.
MODELS_KEPT = 4
_loading = threading.Lock()


def load_detector(folder: Path, device: str) -> Detector:
    with _loading:
        return _detector(folder, device)


@lru_cache(MODELS_KEPT)
def _detector(folder: Path, device: str) -> Detector:
    return Detector(find_model(folder), choose_device(device))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's business.
    gc.disable()  # Imports make no garbage, and looking for it is a tenth of their time.
    folder, device, threads = sys.argv[1:]
    addresses: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        """However the coordinator ends, even by SIGKILL, its pipe closes."""
        for line in sys.stdin:
            addresses.put(line.strip())
        os._exit(0)

    def preload() -> None:
        with contextlib.suppress(GeodetError):  # The first task meets it again, and reports it.
            load_detector(Path(folder), device)

    for target in listen, preload:
        threading.Thread(target=target, daemon=True).start()
    # These take as long to import as the model does to compile, and the scheduler to start.
    import geodet.pipeline.task  # noqa: F401
    from geodet.pipeline.loopback import serve_worker

    gc.freeze()
    gc.enable()
    serve_worker(addresses.get(), int(threads))
