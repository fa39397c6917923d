"""An event of 1,000,000 buildings in 500 runs: reading it from its files, indexing it, and the cost of one review."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import process, seconds
from geodet.event.event import Event
from geodet.event.log import LOG, append
from geodet.event.reviews import reviews_of


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    """GEODET_DATABASE, if set, names an empty PostgreSQL database to use in place of SQLite."""
    from geodet.index.buildings import layer
    from geodet.index.live import Index
    from tests.event.made import catalog

    buildings, runs = (100_000, 50) if quick else (1_000_000, 500)
    out = work / f"event-{buildings}"
    if not out.exists():
        catalog(out, buildings, runs, zones=20, footprints=True)
    shutil.rmtree(out / ".geodet", ignore_errors=True)
    (out / "storm" / LOG).unlink(missing_ok=True)
    wall, peak = process([sys.executable, "-m", __name__, out])
    label = f"{buildings:,} buildings in {runs} runs"
    figures = {f"count {label} by zone from the files, s": wall, "its memory, GB": peak}

    index = Index(out, os.environ.get("GEODET_DATABASE"))
    figures["index them, s"] = seconds(index.refresh)

    def review(number):
        with index.reading() as connection:
            building = layer(connection, "storm").building(connection, f"{number:016x}")
        append(out / "storm", reviews_of(out / "storm", building, "destroyed", "Ann"))
        with index.reading() as connection:
            return layer(connection, "storm").reviewed

    chosen = np.random.default_rng(0).choice(buildings, 50, replace=False).tolist()
    times = [1000 * seconds(lambda number=number: review(number)) for number in chosen]
    assert review(chosen[0]) == len(chosen)
    figures["a review, until the live layer shows it, median ms"] = float(np.median(times))
    (out / "storm" / LOG).unlink()
    return figures


if __name__ == "__main__":
    print(Event.open(Path(sys.argv[1]), "storm").zone_table())
