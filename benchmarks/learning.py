"""What learning from a reviewed sample gains on the unreviewed buildings, and how long each step of a review takes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.graded import CLASSES, Graded, graded
from benchmarks.timing import GEODET, process, seconds
from geodet.event.event import Event
from geodet.event.importing import import_reviews
from geodet.event.learning import learn
from geodet.event.lessons import LESSONS, Examples, read_lessons
from geodet.event.log import LOG
from geodet.event.pools import SAMPLES
from geodet.event.refit import Answers, f1_by_class, refit
from geodet.event.samples import draw
from geodet.event.sheets import write_sheet
from geodet.event.strata import random_order, stratify
from geodet.vectors.source import VectorSource
from tests.event import made
from tests.service.servers import serving

REVIEWS = 60
TIMED_REVIEWS = 500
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
        regraded[has_grade] = fit.layer.regrade(examples)[0]
    before, after = (
        np.nanmean(f1_by_class(buildings.truth[rest], found[rest], len(CLASSES)))
        for found in (buildings.label, regraded)
    )
    return before, after, not fit.objection


def timed(work: Path, buildings: int) -> dict[str, float]:
    """Each way begins with no review, and ends with every building regraded."""
    out = work / "learning"
    shutil.rmtree(out, ignore_errors=True)
    truth = made.catalog(out, buildings, runs=20).set_index("building_id")["class"]
    figures = {}
    for way, review in {"CLI": _by_command, "Python": _by_python, "HTTP": _by_http}.items():
        label = f"{TIMED_REVIEWS} reviews of {buildings:,} buildings, {way}"
        figures |= {f"{label}: {step}": figure for step, figure in review(out, truth).items()}
        if not read_lessons(out / "storm"):
            raise RuntimeError("no lesson was applied, so nothing was regraded")
        (out / "storm" / LOG).unlink()
        shutil.rmtree(out / "storm" / SAMPLES)
        shutil.rmtree(out / "storm" / LESSONS)
    return figures


def _by_command(out: Path, truth: pd.Series) -> dict[str, float]:
    """Each command from its start to its exit."""

    def review(command, *options):
        return process([*GEODET, "review", command, "storm", *options, "--out", out])

    sheet = out / "by-command.csv"
    figures = {"sample, s": review("sample", "--size", TIMED_REVIEWS, "--seed", 0, "--to", sheet)[0]}
    _fill_in(sheet, truth)
    figures["import, s"] = review("import", sheet)[0]
    figures["learn, s"], figures["learn, GB"] = review("learn")
    figures["the intervals with the lesson, s"] = review("status")[0]
    return figures


def _by_python(out: Path, truth: pd.Series) -> dict[str, float]:
    """On an event that is open already."""
    sheet = out / "by-python.csv"
    event = Event.open(out, "storm")
    figures = {"sample, s": seconds(lambda: write_sheet(event, draw(event, TIMED_REVIEWS, seed=0), sheet))}
    _fill_in(sheet, truth)
    figures["import, s"] = seconds(lambda: import_reviews(event, VectorSource(str(sheet)), "truth"))
    figures["learn, s"] = seconds(lambda: learn(event.refreshed()))
    return figures


def _by_http(out: Path, truth: pd.Series) -> dict[str, float]:
    """There is no sheet to import: each answer is a request, as on the review screen."""
    with serving(out) as server:

        def post(path, body=None):
            return server.http.post(f"/review/storm/{path}", json=body).raise_for_status().json()

        def answer_all():
            while buildings := post("queues/sample/next", {"count": 50})["buildings"]:
                for building in buildings:
                    name = building["building_id"]
                    post("reviews", {"building_id": name, "class": truth[name], "reviewer": "truth", "queue": "sample"})

        server.http.get("/review/storm").raise_for_status()
        return {
            "sample, s": seconds(lambda: post("sample", {"size": TIMED_REVIEWS, "seed": 0})),
            "all the answers, s": seconds(answer_all),
            "learn, s": seconds(lambda: post("learning")),
        }


def _fill_in(sheet: Path, truth: pd.Series) -> None:
    ids = pd.read_csv(sheet, dtype=str)["building_id"]
    truth[ids].to_csv(sheet)
