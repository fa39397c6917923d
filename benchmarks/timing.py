"""Clocks for a function and for a whole process tree."""

import contextlib
import subprocess
import sys
import time

import psutil

GEODET = [sys.executable, "-m", "geodet"]


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def process(command):
    """Run a command. Returns wall seconds, and the peak GB resident over all its processes."""
    start, peak = time.perf_counter(), 0
    child = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children(recursive=True)]))
        with contextlib.suppress(psutil.TimeoutExpired):
            if status := child.wait(0.1):
                raise subprocess.CalledProcessError(status, command)
            return time.perf_counter() - start, peak / 1e9
