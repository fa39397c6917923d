"""Large scenes, and what a run on one costs."""

import statistics
import subprocess
import sys
import tempfile

from benchmarks.timing import GEODET, Cost, process

SIZE = 18681
QUICK_SIZE = 2048


def big_scene(work, data, size, like="satellite"):
    """A mosaic of the test scenes, made by the tool that comes with the test data."""
    path = work / f"{like}-{size}.tif"
    if not path.exists():
        tool = data.parent / "tools/big_scene.py"
        draft = work / "draft.tif"
        subprocess.run([sys.executable, tool, draft, "--size", str(size), "--like", like], check=True)
        draft.rename(path)
    return path


def run(scene, *options, times=3, variables=None):
    """The median seconds and the peak memory of a fresh `geodet run`, on the CPU unless the options say otherwise."""
    costs = []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as out:
            costs.append(process([*GEODET, "run", scene, "--out", out, "--device", "cpu", *options], variables))
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))
