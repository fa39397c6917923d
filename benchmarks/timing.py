"""Clocks for a function and for a whole process tree."""

import contextlib
import subprocess
import sys
import threading
import time

import psutil

GEODET = [sys.executable, "-m", "geodet"]


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def process(command):
    """Run a command. Returns wall seconds, and the peak GB resident over all its processes."""
    start, peaks, ended = time.perf_counter(), [0], threading.Event()
    child = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch():
        while not ended.wait(0.1):
            with contextlib.suppress(psutil.NoSuchProcess):
                peaks.append(sum(p.memory_info().rss for p in [child, *child.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    status, wall = child.wait(), time.perf_counter() - start
    ended.set()
    if status:
        raise subprocess.CalledProcessError(status, command)
    return wall, max(peaks) / 1e9
