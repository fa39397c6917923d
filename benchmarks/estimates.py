"""How often the intervals hold the truth, and how wide they are, when the true labels play the reviewer."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.graded import CLASSES, Graded, graded
from geodet.event.intervals import NORMAL_POINT, UNREVIEWED, Evidence, totals
from geodet.event.strata import random_order, stratify

REVIEWS = {"xbd/test": 150, "xbd/unseen": 150, "drone/flood-test": 60}
SEEDS = 2000
SURE = 0.98


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    figures = {}
    for name in ["xbd/unseen"] if quick else REVIEWS:
        own = measure_set(graded(work, data / name), REVIEWS[name], SEEDS // 20 if quick else SEEDS)
        figures |= {f"{name}: {label}": figure for label, figure in own.items()}
    return figures


def measure_set(buildings: Graded, reviews: int, seeds: int) -> dict[str, float]:
    figures = {}
    true = np.bincount(buildings.truth, minlength=len(CLASSES))
    low, high = limits(buildings, reviews, seeds)
    for label, name in enumerate(CLASSES):
        figures[f"{name}, % of intervals that hold the truth"] = held(true, low, high)[label]
        if true[label]:
            width = np.mean(high[:, label] - low[:, label])
            simple = simple_width(true[label], true.sum(), reviews)
            figures[f"{name}, width beside a simple random sample's"] = width / simple
    for name, wrong in wrong_graders(buildings).items():
        figures[f"{name}, % held in the worst class"] = held(true, *limits(wrong, reviews, seeds)).min()
    return figures


def limits(buildings: Graded, reviews: int, seeds: int) -> tuple[np.ndarray, np.ndarray]:
    """The low and the high limits, each as (seeds, classes)."""
    strata = stratify(buildings.label, buildings.probability)
    everyone = np.ones(len(buildings.truth), bool)
    intervals = []
    for seed in range(seeds):
        counted = ~everyone
        counted[random_order(strata, everyone, ~everyone, seed)[:reviews]] = True
        answer = np.where(counted, buildings.truth, UNREVIEWED)
        shown = np.where(counted, buildings.truth, buildings.label)
        evidence = Evidence(strata.stratum, counted, answer, shown)
        intervals.append([(total.low, total.high) for total in totals(evidence, len(CLASSES))])
    low, high = np.moveaxis(np.array(intervals), -1, 0)
    return low, high


def held(true: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return 100 * np.mean((low <= true) & (true <= high), axis=0)


def simple_width(true: int, buildings: int, reviews: int) -> float:
    """Of the normal interval at the true share, with the correction for a finite population."""
    share = true / buildings
    variance = share * (1 - share) / reviews * (buildings - reviews) / (buildings - 1)
    return 2 * NORMAL_POINT * buildings * np.sqrt(variance)


def wrong_graders(buildings: Graded) -> dict[str, Graded]:
    rng = np.random.default_rng(0)
    classes = len(CLASSES)
    shuffled = rng.permutation(len(buildings.truth))
    overlooked = rng.random(len(buildings.truth)) < 0.1

    def sure_of(label: np.ndarray) -> Graded:
        probability = np.where(np.arange(classes) == label[:, None], SURE, (1 - SURE) / (classes - 1))
        return replace(buildings, label=label, probability=probability)

    return {
        "a grader that guesses": replace(buildings.take(shuffled), truth=buildings.truth),
        "a grader that is sure of the next class": sure_of((buildings.label.clip(0) + 1) % classes),
        "a grader that is sure and overlooks a tenth of the damage": sure_of(np.where(overlooked, 0, buildings.truth)),
    }
