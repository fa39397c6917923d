"""Starts, revives and stops this machine's worker processes.

They are plain subprocesses, so a script needs no `__main__` guard, and they start before Dask is even imported.
"""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import psutil

from geodet.cores import cpu_cores
from geodet.errors import DeviceError
from geodet.inference.devices import cuda_devices

# Reading and inference release the GIL, so threads share one start-up. Beyond this they queue for the rest.
CPU_THREADS = 4
# Threads per GPU: enough readers to keep it fed, and few enough to bound memory.
GPU_THREADS = range(2, 9)
# While one task is awaited. A task that kills its worker is given up sooner, so more means that none can start.
MOST_DEATHS = 6
ONE_THREAD_EACH = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
# Otherwise glibc hands each picture's memory back to the system, and pays for fresh pages with the next.
REUSE_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_TOP_PAD_": str(64 << 20),
    "MALLOC_ARENA_MAX": "1",  # A thread's own spare heaps are unmapped, whatever the trim threshold.
}


class Processes:
    def __init__(self, models: Sequence[Path], device: str, workers: int | None) -> None:
        """`models` are the folders of the detector and of the grader, if any, for the workers to load at once."""
        self.device = device
        self._models = [str(folder) for folder in models]
        self._invitation = ""
        cores = min(workers or cpu_cores(), cpu_cores())  # More would only use up the memory.
        self._slots = gpu_slots(workers) if device == "cuda" else cpu_slots(cores)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._running = [self._start(*slot) for slot in self._slots]

    def connect(self, invitation: str) -> None:
        self._invitation = invitation
        for process in self._running:
            self._tell(process)

    def revive(self, deaths: Counter[int]) -> None:
        """Replace any process that was killed or crashed, counting each one's deaths in `deaths`."""
        for number, process in enumerate(self._running):
            if process.poll() is None:
                continue
            _stop(process)
            deaths[number] += 1
            if deaths[number] > MOST_DEATHS:
                self._log.seek(0)
                last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                cause = f"keeps dying ({last_words or f'exit status {process.returncode}'})"
                raise DeviceError("worker", cause, "Check the installation and the memory, or try fewer --workers")
            self._running[number] = self._start(*self._slots[number])
            self._tell(self._running[number])

    def close(self) -> None:
        for process in self._running:
            _stop(process)
        self._log.close()

    def _start(self, threads: int, variables: dict[str, str]) -> subprocess.Popen[bytes]:
        program = "from geodet.pipeline.worker import main; main()"
        command = [sys.executable, "-P", "-c", program, str(os.getpid()), self.device, str(threads), *self._models]
        variables = {**REUSE_MEMORY, **os.environ, **ONE_THREAD_EACH, **variables}
        variables["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
        return subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=self._log, stderr=self._log, env=variables)

    def _tell(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):  # It has died already, which `revive` will see.
            process.stdin.write(f"{self._invitation}\n".encode())


def cpu_slots(workers: int) -> list[tuple[int, dict[str, str]]]:
    count = math.ceil(workers / CPU_THREADS)
    return [((workers + number) // count, {}) for number in range(count)]


def gpu_slots(workers: int | None) -> list[tuple[int, dict[str, str]]]:
    gpus = cuda_devices()[:workers]
    threads = min(max(cpu_cores() // len(gpus), GPU_THREADS[0]), GPU_THREADS[-1])
    return [(threads, {"CUDA_VISIBLE_DEVICES": gpu}) for gpu in gpus]


def _stop(process: subprocess.Popen[bytes]) -> None:
    """A worker holds nothing worth saving. It may have a child that is compiling the model."""
    with process:
        if process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
