"""Handing over a made-up event of a million buildings in 500 runs: its report, and a published copy of it."""

import shutil
from functools import partial
from pathlib import Path

from benchmarks.timing import GEODET, process, seconds
from geodet.index.live import Index
from geodet.report import report
from geodet.sharing.publishing import publish
from tests.event.made import catalog
from tests.service.servers import serving


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    buildings, runs = (20_000, 10) if quick else (1_000_000, 500)
    out = work / f"event-{buildings}"
    if not (out / "catalog.json").exists():
        shutil.rmtree(out, ignore_errors=True)
        catalog(out, buildings, runs, zones=20, footprints=True)
    to = work / "handed-over"
    shutil.rmtree(to, ignore_errors=True)
    figures = reporting(out, to) | publishing(out, to)
    return {f"{buildings:,} buildings in {runs} runs: {label}": figure for label, figure in figures.items()}


def reporting(out: Path, to: Path) -> dict[str, float]:
    wall, memory = process([*GEODET, "report", "storm", "--out", out, "--to", to / "report-cli"])
    figures = {"report by the command, s": wall, "its memory, GB": memory}
    figures["report from Python, s"] = seconds(partial(report, "storm", to / "report-python", out=out))
    Index(out).refresh()
    with serving(out) as server:
        page = server.http.get("/map/collections/storm/report").raise_for_status()
    return figures | {"the report's page alone over HTTP, s": page.elapsed.total_seconds()}


def publishing(out: Path, to: Path) -> dict[str, float]:
    """To a folder. The service does not publish."""
    command = [*GEODET, "publish", out, to / "copy-cli"]
    return {
        "publish by the command, s": process(command)[0],
        "the same with nothing changed, s": process(command)[0],
        "publish from Python, s": seconds(partial(publish, str(out), str(to / "copy-python"))),
    }
