"""Runs the benchmarks: python -m benchmarks [TOPIC...] [--quick] [--work DIR]. Imagery comes from GEODET_TEST_DATA."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

TOPICS = (
    "sahi",
    "avx2",
    "scaling",
    "models",
    "pipeline",
    "deliveries",
    "workers",
    "buildings",
    "imagery",
    "merge",
    "publish",
    "report",
    "footprints",
    "event",
    "estimates",
    "learning",
    "survey",
    "service",
    "screen",
    "map",
    "jobs",
    "gpu",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; all by default")
parser.add_argument("--quick", action="store_true", help="small inputs, to see that the benchmarks run")
parser.add_argument(
    "--work", type=Path, default=Path(tempfile.gettempdir(), "geodet-benchmarks"), help="kept for reuse"
)
options = parser.parse_args()
if set(options.topics) - set(TOPICS) or "GEODET_TEST_DATA" not in os.environ:
    parser.error("set GEODET_TEST_DATA, and name only the topics that --help lists")
options.work.mkdir(parents=True, exist_ok=True)
work = options.work.resolve()
data = Path(os.environ["GEODET_TEST_DATA"]).resolve()
for topic in options.topics or TOPICS:
    print(f"\n{topic}", flush=True)
    for label, figure in importlib.import_module(f"benchmarks.{topic}").measure(work, data, options.quick).items():
        print(f"{figure:12.2f}  {label}", flush=True)
