"""Large scenes, and the times that a run on one is measured against."""

import functools
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from dask.system import CPU_COUNT

from benchmarks.timing import GEODET, process, seconds
from geodet.detect.tiles import OVERLAP_M
from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling, plan_tasks
from geodet.imagery.read import read_task
from geodet.imagery.scene import SceneOptions
from geodet.inference.cpu import CpuRuntime
from geodet.inference.graphs import prepare
from geodet.inference.models import DEFAULT, find_model

SIZE, QUICK_SIZE = 18681, 2048


def big_scene(work, data, size, like="satellite"):
    """A mosaic of the test scenes, made by the tool that comes with the test data."""
    path = work / f"{like}-{size}.tif"
    if not path.exists():
        tool, draft = data.parent / "tools/big_scene.py", work / "draft.tif"
        subprocess.run([sys.executable, tool, draft, "--size", str(size), "--like", like], check=True)
        draft.rename(path)
    return path


def run(scene, *options, model=DEFAULT["overhead"], times=3):
    """The median seconds and the peak GB of `geodet run`, with its compiled model cached."""
    prepare(find_model(model))
    results = []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as out:
            results.append(
                process([*GEODET, "run", scene, "--out", out, "--device", "cpu", "--model", model, *options])
            )
    return statistics.median(wall for wall, _ in results), max(peak for _, peak in results)


def network_alone(scene):
    """Seconds for the default network, warmed up and on every core, to take as many tiles as a run gives it."""
    model = find_model(DEFAULT["overhead"])
    tiling = Tiling(model.card.resolution_m, model.card.input_size, OVERLAP_M)
    tasks = plan_tasks(open_delivery([str(scene)], SceneOptions()).scenes[0], tiling)
    pixels, runtime = next(iter(read_task(tasks[0]))).pixels, CpuRuntime(model, 1)
    shapes = [tuple(map(model.card.network.padded, (t.height, t.width))) for task in tasks for t in task.tiles]
    picture = functools.cache(lambda shape: np.resize(pixels, (*shape, 3)))
    with ThreadPoolExecutor(CPU_COUNT) as pool:

        def infer(shapes):
            list(pool.map(lambda shape: runtime([picture(shape)], 1), shapes))

        infer(shapes[: 2 * CPU_COUNT])
        return statistics.median(seconds(lambda: infer(shapes)) for _ in range(3))
