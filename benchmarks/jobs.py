"""A 1024 px scene through HTTP against the command, alone and with its before image."""

import shutil
import statistics
from functools import partial
from pathlib import Path

from benchmarks.timing import GEODET, process, seconds
from tests.service.servers import Server, serving
from tests.webmap.scenes import upload


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    """Each timing has a catalog or a scene of its own, since kept work would make a repeat look fast."""
    scenes = sorted((data / "xbd/test").glob("*.tif"))
    home = work / "jobs"
    shutil.rmtree(home, ignore_errors=True)
    first, *others = scenes[: 3 if quick else 7]
    process([*GEODET, "run", first, "--out", home / "warm-up"])

    def by_command(scene, has_before):
        before = ["--before", before_of(scene)] if has_before else []
        return process([*GEODET, "run", scene, *before, "--out", home / f"command-{has_before}"])[0]

    figures = {}
    for label, has_before in (("1024 px scene", False), ("with its before image", True)):
        figures[f"{label}, by the command, s"] = statistics.median(by_command(each, has_before) for each in others)
        with serving(home / f"served-{has_before}") as server:
            times = [seconds(partial(job, server, scene, has_before)) for scene in (first, *others)]
        figures[f"{label}, by upload, a server's first job, s"] = times[0]
        figures[f"{label}, by upload, a later job, s"] = statistics.median(times[1:])
    return figures


def before_of(scene: Path) -> Path:
    return scene.parent.with_name("test-before") / f"{scene.stem}_before.tif"


def job(server: Server, scene: Path, has_before: bool) -> None:
    inputs = {"scene": upload(server, scene)}
    if has_before:
        inputs["before"] = upload(server, before_of(scene))
    server.http.post("/processes/detect/execution", json={"inputs": inputs}).raise_for_status()
