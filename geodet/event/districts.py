"""The zones of an event, gathered from the zones of its runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from geopandas import GeoDataFrame

from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.event.columns import common_type
from geodet.event.zones import OUTSIDE, zone_names
from geodet.lonlat import Shapes, conform
from geodet.publish.damage import DAMAGE
from geodet.publish.fields import UNMATCHED
from geodet.publish.folder import RunFolder
from geodet.publish.layer import attributes, geometries
from geodet.vectors.columns import apart_from
from geodet.vectors.read import LONLAT

REDRAWN_SHARE = 0.1
"""An earlier run's zone is dropped if later runs' zones cover more of it. Two files' borders never quite agree."""
_FOOTPRINTS = "footprints_"


def given_zones(zones: GeoDataFrame) -> GeoDataFrame:
    """A user's file, laid out as an event's zones."""
    zones = zones.reset_index(drop=True)
    own = apart_from(zones, ["zone", "footprints"]).set_geometry(conform(zones.geometry.to_numpy()), crs=LONLAT)
    own.insert(0, "footprints", pd.array([None] * len(zones), "Int64"))
    own.insert(0, "zone", _distinct(zone_names(zones)))
    return own


def zones_of(folder: Path, run_ids: Iterable[str]) -> GeoDataFrame | None:
    """The zones of the newest of some runs of a collection, and those of earlier ones that lie elsewhere.

    `footprints` is a zone's total by the newest run that has footprints in it.
    """
    kept: list[pa.Table] = []
    covered = np.empty(0, object)
    seen: set[bytes] = set()
    totals: dict[bytes, int] = {}
    for table in filter(None, map(_zones, _newest_first(folder, run_ids))):
        outlines = table["geometry"].to_pylist()
        for outline, total in zip(outlines, table["footprints"].to_pylist(), strict=True):
            if total:
                totals.setdefault(outline, total)
        new = table.filter(pa.array([outline not in seen for outline in outlines]))
        seen.update(outlines)
        if len(new):
            shapes = shapely.make_valid(geometries(new), method="structure")
            is_elsewhere = ~_is_redrawn(shapes, covered)
            kept.append(new.filter(is_elsewhere))
            covered = np.concatenate([covered, shapes[is_elsewhere]])
    if not kept:
        return None
    table = _joined([each for each in reversed(kept) if len(each)])
    zones = GeoDataFrame(attributes(table), geometry=geometries(table), crs=LONLAT)
    zones["zone"] = _distinct(zones["zone"])
    zones["footprints"] = pd.array([totals.get(outline) for outline in table["geometry"].to_pylist()], "Int64")
    return zones


def _newest_first(folder: Path, run_ids: Iterable[str]) -> list[RunFolder]:
    dated = []
    for run in (RunFolder(folder / run_id) for run_id in run_ids):
        with suppress(*DAMAGE):
            if run.has("zones") and run.is_overhead:
                dated.append((run.created, run.path, run))
    return [run for _, _, run in sorted(dated, reverse=True)]


def _zones(run: RunFolder) -> pa.Table | None:
    """A run's zones without its counts. A damaged layer costs only its zones."""
    with suppress(*DAMAGE):
        table = pa.Table.from_batches(run.layer("zones").batches())
        table = table.filter(pa.array([name != OUTSIDE for name in table["zone"].to_pylist()]))
        classes = [*run.counts, NOT_DETECTED, NOT_ASSESSED]
        of_footprints = [_FOOTPRINTS + name for name in classes if _FOOTPRINTS + name in table.column_names]
        total = sum((table[name].to_numpy() for name in of_footprints), np.zeros(len(table), np.int64))
        ours = {"zone", "assessed_share", UNMATCHED, *classes, *of_footprints}
        own = {name: table[name] for name in table.column_names if name not in ours}
        own = {"source_footprints" if name == "footprints" else name: column for name, column in own.items()}
        return pa.table({"zone": table["zone"].cast(pa.string()), "footprints": total, **own})
    return None


def _is_redrawn(shapes: Shapes, later: Shapes) -> np.ndarray:
    own, other = shapely.STRtree(later).query(shapes, predicate="intersects")
    covered = np.bincount(own, shapely.area(shapely.intersection(shapes[own], later[other])), len(shapes))
    return covered > REDRAWN_SHARE * shapely.area(shapes)


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    names = dict.fromkeys(name for table in tables for name in table.column_names)
    types = {name: common_type(each[name].type for each in tables if name in each.column_names) for name in names}
    alike = [each.cast(pa.schema({name: types[name] for name in each.column_names}), safe=False) for each in tables]
    return pa.concat_tables(alike, promote_options="default")


def _distinct(names: Iterable[str]) -> list[str]:
    """A building names its zone, so the second ward called `North` is `North (2)`."""
    used = Counter({OUTSIDE: 1})
    found = []
    for name in names:
        while used[name]:
            used[name] += 1
            name = f"{name} ({used[name]})"
        used[name] = 1
        found.append(name)
    return found
