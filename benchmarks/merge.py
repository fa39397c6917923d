"""Merging boxes: plain NMS and the seam rule, against lsnms; and the standing rule.

lsnms pins an older numpy, so it runs in an environment of its own: name its interpreter in GEODET_LSNMS_PYTHON.
"""

import os
import subprocess
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from benchmarks.timing import seconds
from geodet.boxes import iou
from geodet.boxes.nms import winners
from geodet.classes import Classes
from geodet.detect.seams import SIGHTING, merge_seams
from geodet.detect.standing import settle
from geodet.detect.tiles import EDGE_PX
from geodet.detect.visits import Visit
from geodet.lonlat import Plane
from tests.publish.made import houses

# The first call compiles, and is not timed.
LSNMS = """
import sys, time, lsnms, numpy as np
seen = np.load(sys.argv[1])
xyxy, score = seen["xyxy"].copy(), seen["score"].astype(float)
lsnms.nms(xyxy[:1000], score[:1000], iou_threshold=0.5)
start = time.perf_counter()
lsnms.nms(xyxy, score, iou_threshold=0.5)
print(time.perf_counter() - start)
"""


def suppress(xyxy, score, max_iou):
    """Plain NMS: indices of the boxes that no better surviving box overlaps by more than `max_iou`, best first."""
    order = np.argsort(-score, kind="stable")
    ranked = xyxy.take(order, 0)
    winner = winners(ranked, lambda a, b: iou(ranked.take(a, 0), ranked.take(b, 0)) > max_iou)
    return order[winner == np.arange(len(order))]


def scatter(count, side):
    """Boxes of 10 to 70 px over a square, each from a view of its own, and one in ten cut."""
    random = np.random.default_rng(0)
    corner = random.uniform(0, side, (count, 2))
    seen = np.empty(count, SIGHTING)
    seen["xyxy"] = np.hstack([corner, corner + random.uniform(10, 70, (count, 2))])
    seen["score"] = random.uniform(0.01, 1, count)
    seen["label"] = 0
    seen["seen_by"] = np.arange(count)
    seen["cut"] = random.random((count, 4)) < 0.025
    return seen


def two_scenes(count, shared):
    """The arguments of `settle` for a town of `count` houses, of which a share is seen by both scenes."""
    town = shapely.transform(shapely.box(*houses(count).T), Plane(-94.5, 37.06).degrees)
    parts = town[: int(count * (1 + shared) / 2)], town[int(count * (1 - shared) / 2) :]
    visits = []
    tables = []
    for number, part in enumerate(parts):
        ground = shapely.box(*shapely.total_bounds(part)).buffer(1e-4, join_style="mitre")
        visits.append(Visit(str(number), str(number), ground, Classes.of(["damaged"])))
        columns = {"id": [f"{number}-{row}" for row in range(len(part))], "class": "damaged", "score": 0.5}
        table = GeoDataFrame(columns | {"visit": number}, geometry=part)
        tables += [table.iloc[start : start + 50_000] for start in range(0, len(table), 50_000)]
    return visits, lambda: tables


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    count = 50_000 if quick else 1_000_000
    scattered = scatter(count, 60 * count**0.5)
    piled = scatter(30_000, 10)
    figures = {}
    for name, merge in {
        "NMS": lambda seen: suppress(seen["xyxy"], seen["score"], 0.5),
        "seam merge": lambda seen: merge_seams(seen, EDGE_PX),
    }.items():
        figures[f"{name}, {count:,} scattered boxes (s)"] = seconds(partial(merge, scattered))
        figures[f"{name}, 30,000 piled boxes (s)"] = seconds(partial(merge, piled))
        tracemalloc.start()
        merge(piled)
        figures[f"{name}, 30,000 piled boxes (MB)"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    for shared in (0.02, 1):
        settling = partial(settle, *two_scenes(count, shared))
        figures[f"standing rule, {count:,} buildings, {shared:.0%} seen twice (s)"] = seconds(settling)
    if python := os.environ.get("GEODET_LSNMS_PYTHON"):
        np.save(work / "boxes.npy", scattered)
        timed = subprocess.check_output([python, "-c", LSNMS, work / "boxes.npy"])
        figures[f"lsnms, {count:,} scattered boxes (s)"] = float(timed)
    return figures
