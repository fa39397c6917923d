"""Each writer, a whole run folder, and a long catalog."""

import json
import shutil
from functools import partial

from benchmarks.timing import seconds
from geodet.classes import Classes
from geodet.publish.formats import export
from geodet.publish.layer import Layer, write_layer
from tests.publish.made import CLASSES, houses, published, record, town


def measure(work, data, quick):
    out = work / "publish"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    scale = 100 if quick else 1
    return _writers(out, 25_000 // scale) | _catalog(out, 10_000 // scale)


def _ground(count):
    return (0, 0, *houses(count).max(axis=0)[2:])


def _writers(out, count):
    features = town(count)
    layer = Layer(out / "town.parquet")
    palette = Classes.of(CLASSES).colours
    figures = {f"write {count:,} as .parquet (s)": seconds(partial(write_layer, layer.path, [features]))}
    for suffix in (".geojson", ".gpkg", ".csv", ".kml"):
        figures[f"write {count:,} as {suffix} (s)"] = seconds(partial(export, layer, out / f"town{suffix}", palette))
    figures[f"run folder of {count:,} (s)"] = seconds(partial(published, out, [features], record(_ground(count))))
    return figures


def _catalog(out, runs):
    """The catalog is filled with copies of one Item; the first run after that links them, and the next is timed."""
    item = published(out, run=record(collection="long")).item
    for number in range(runs - 3):
        (out / "long" / f"copy-{number}").mkdir()
        (out / "long" / f"copy-{number}" / "item.json").write_text(json.dumps(item | {"id": f"copy-{number}"}))
    published(out, run=record(collection="long", id="next-to-last"))
    return {f"run number {runs:,} (s)": seconds(partial(published, out, run=record(collection="long", id="last")))}
