"""What learning from a reviewed sample gains on the unreviewed buildings, and how long it takes."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.graded import CLASSES, Graded, graded
from benchmarks.timing import GEODET, process
from geodet.event.event import Event
from geodet.event.lessons import read_lessons
from geodet.event.log import append
from geodet.event.refit import Answers, Examples, f1_by_class, refit
from geodet.event.reviews import reviews_of
from geodet.event.samples import draw
from geodet.event.strata import random_order, stratify
from tests.event import made

REVIEWS = 60
SEEDS = 20
DISASTERS = ("hurricane-harvey", "hurricane-michael", "santa-rosa-wildfire")


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    sets = {"xbd/unseen": graded(work, data / "xbd/unseen")}
    if not quick:
        test = graded(work, data / "xbd/test")
        sets |= {f"xbd/test, {name}": test.take(test.disaster == name) for name in DISASTERS}
    figures = {}
    for name, buildings in sets.items():
        figures |= {f"{name}: {label}": figure for label, figure in measure_set(buildings).items()}
    return figures | timed(work, 20_000 if quick else 200_000)


def measure_set(buildings: Graded) -> dict[str, float]:
    before, after, applied = 100 * np.mean([trial(buildings, seed) for seed in range(SEEDS)], axis=0)
    return {"mean F1 before, %": before, "mean F1 after, %": after, "% of lessons applied": applied}


def trial(buildings: Graded, seed: int) -> tuple[float, float, bool]:
    """Mean F1 on the unreviewed before and after. A building that was not detected stays a miss."""
    everyone = np.ones(len(buildings.truth), bool)
    order = random_order(stratify(buildings.label, buildings.probability), everyone, ~everyone, seed)
    sample, rest = np.split(order, [REVIEWS])
    has_grade = buildings.label >= 0
    known = buildings.take(has_grade)
    rows = np.flatnonzero(np.isin(np.flatnonzero(has_grade), sample))
    examples = Examples(known.label, known.probability, known.embedding, known.lonlat)
    fit = refit(examples, Answers(rows, known.truth[rows], np.ones(len(rows), bool)), CLASSES, [False, True, True])

    regraded = buildings.label.copy()
    if not fit.objection:
        regraded[has_grade] = fit.layer.regrade(known.probability, known.embedding, known.lonlat)[0]
    before, after = (
        np.nanmean(f1_by_class(buildings.truth[rest], found[rest], len(CLASSES)))
        for found in (buildings.label, regraded)
    )
    return before, after, not fit.objection


def timed(work: Path, buildings: int) -> dict[str, float]:
    """Each command from its start to its exit. The second regrades every building again as it reads them."""
    out = work / "learning"
    shutil.rmtree(out, ignore_errors=True)
    truth = made.catalog(out, buildings, runs=20).set_index("building_id")["class"]
    event = Event.open(out, "storm")
    sample = event.buildings.take(draw(event, 500, seed=0)).read()
    append(event.folder, reviews_of(event.folder, sample, truth[sample["building_id"]].tolist(), "truth", "sample"))

    learning_s, peak_gb = process([*GEODET, "review", "learn", "storm", "--out", out])
    if not read_lessons(event.folder):
        raise RuntimeError("no lesson was applied, so nothing was regraded")
    status_s, _ = process([*GEODET, "review", "status", "storm", "--out", out])
    return {
        f"s to learn from 500 reviews and regrade {buildings:,} buildings": learning_s,
        "GB at its peak": peak_gb,
        "s to read them with the lesson and give the intervals": status_s,
    }
