"""Clocks for a function and for a whole process tree."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from typing import NamedTuple

import psutil

GEODET = [sys.executable, "-m", "geodet"]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak resident size, summed over all processes."""


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def process(command, variables=None):
    """Run a command, with some more environment variables."""
    peaks = [0]
    ended = threading.Event()
    words = [str(word) for word in command]
    environment = os.environ | (variables or {})
    start = time.perf_counter()
    child = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)

    def watch():
        while not ended.wait(0.1):
            with contextlib.suppress(psutil.NoSuchProcess):
                peaks.append(sum(each.memory_info().rss for each in [child, *child.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    wall = time.perf_counter() - start
    ended.set()
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Cost(wall, max(peaks) / 1e9)
