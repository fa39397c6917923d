"""geodet's own worker processes against Dask's LocalCluster, whose nannies start and revive them.

Each does the same in a fresh interpreter: `python -m benchmarks.workers own|dask [SCENE OUT]`.
"""

import resource
import shutil
import statistics
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from benchmarks.timing import process


def measure(work, data, quick):
    from geodet.demo import write_town

    scene = work / "town.tif"
    out = work / "workers-out"
    write_town(scene)
    figures = {}
    for job, arguments in ("start-up", []), ("a 1024 px scene", [scene, out]):
        times = {"own": [], "dask": []}
        for _ in range(1 if quick else 5):
            for kind in times:
                shutil.rmtree(out, ignore_errors=True)
                times[kind].append(_timed([sys.executable, "-m", __name__, kind, *arguments]))
        for kind, repeats in times.items():
            for unit, values in zip(("wall s", "CPU s", "GB"), zip(*repeats, strict=True), strict=True):
                figures[f"{job}, {kind} ({unit})"] = statistics.median(values)
    return figures


def _timed(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall, gigabytes = process(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, gigabytes


def _nannied(stack):
    """With geodet's own settings for Dask, and as many processes and threads."""
    import dask
    from distributed import Client, LocalCluster

    from geodet.cores import cpu_cores
    from geodet.pipeline.loopback import CONFIG, HOST
    from geodet.pipeline.processes import cpu_slots

    slots = cpu_slots(cpu_cores())
    stack.enter_context(dask.config.set(CONFIG))
    size = {"n_workers": len(slots), "threads_per_worker": slots[0][0], "memory_limit": 0}
    cluster = stack.enter_context(LocalCluster(host=HOST, dashboard_address=None, **size))
    return stack.enter_context(Client(cluster))


def _load(folder):
    from geodet.pipeline.worker import load_detector

    load_detector(folder, "cpu")


def _start_up(kind, stack):
    """Until a worker has the detector loaded."""
    from geodet.inference.models import DEFAULT, find_model
    from geodet.pipeline.processes import Processes

    folder = find_model(DEFAULT["overhead"]).folder
    if kind == "dask":
        client = _nannied(stack)
    else:
        processes = stack.enter_context(closing(Processes([folder], "cpu", None)))
        from geodet.pipeline.cluster import Cluster

        client = Cluster.local(stack, processes, lambda: None).client
    client.submit(partial(_load, folder)).result()


def main(kind, scene=None, out=None):
    import geodet

    with ExitStack() as stack:
        if scene:
            client = _nannied(stack) if kind == "dask" else None
            geodet.run(Path(scene), out=out, device="cpu", grader="none", client=client)
        else:
            _start_up(kind, stack)


if __name__ == "__main__":
    main(*sys.argv[1:])
