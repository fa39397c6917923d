"""`geodet report` on a made-up event of a million buildings in 500 runs, with its default files."""

import shutil

from benchmarks.timing import GEODET, process
from tests.event.made import catalog


def measure(work, data, quick):
    buildings, runs = (20_000, 10) if quick else (1_000_000, 500)
    out = work / f"event-{buildings}"
    if not (out / "catalog.json").exists():
        shutil.rmtree(out, ignore_errors=True)
        catalog(out, buildings, runs, zones=40, footprints=True)
    to = work / "report"
    shutil.rmtree(to, ignore_errors=True)
    wall, memory = process([*GEODET, "report", "storm", "--out", out, "--to", to])
    what = f"geodet report, {buildings:,} buildings in {runs} runs"
    return {f"{what} (s)": wall, f"{what} (GB)": memory}
