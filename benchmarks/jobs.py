"""A small scene through HTTP against the command."""

import shutil
from pathlib import Path

from benchmarks.timing import GEODET, process, seconds
from tests.service.servers import serving
from tests.webmap.scenes import upload


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    return small_scene(work, min((data / "xbd/test").rglob("*.tif")))


def small_scene(work: Path, scene: Path) -> dict[str, float]:
    out = work / "jobs"
    shutil.rmtree(out, ignore_errors=True)
    process([*GEODET, "run", scene, "--out", out, "--collection", "warm-up"])
    figures = {"1024 px scene by the command, s": process([*GEODET, "run", scene, "--out", out])[0]}
    with serving(out) as server:

        def job(collection):
            inputs = {"scene": upload(server, scene), "collection": collection}
            server.http.post("/processes/detect/execution", json={"inputs": inputs}).raise_for_status()

        figures["1024 px scene by upload, a server's first job, s"] = seconds(lambda: job("first"))
        figures["1024 px scene by upload, a later job, s"] = seconds(lambda: job("later"))
    return figures
