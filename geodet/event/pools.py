"""A pool, or sampling frame, is the buildings that a sample is drawn from. It follows them by place."""

import io
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.classes import NOT_ASSESSED
from geodet.detect.visits import CAPTURE_GAP_S
from geodet.disk import write_whole
from geodet.errors import InputError
from geodet.event.event import Event
from geodet.event.following import SIDES
from geodet.event.reviews import VOUCHED
from geodet.event.strata import stratify

SAMPLES = "samples"
LATER = pd.Timedelta(seconds=CAPTURE_GAP_S)
NONE = -1
_KEPT = ["building_id", "pool", "stratum", "rate"]


def write_pool(event: Event, rows: Integers) -> str:
    """Stratify these of the event's buildings, and keep them. Returns the new pool's name."""
    table = event.buildings.take(rows).table.sort_values(["building_id", *SIDES])
    strata = stratify(labels_of(table["class"], event.grades), _probability(table, event.grades))
    pool = table[["building_id", *SIDES, "datetime"]].assign(
        scene_id=_scene_ids(event, table), stratum=strata.stratum, rate=strata.rate
    )
    content = io.BytesIO()
    pool.to_parquet(content, index=False, compression="zstd")
    name = uuid.uuid4().hex[:12]
    path = _path(event.folder, name)
    path.parent.mkdir(exist_ok=True)
    write_whole(path, content.getvalue())
    return name


def read_pools(folder: Path, names: Sequence[str]) -> pd.DataFrame:
    """The entries of all the pools in turn, with the number of each one's `pool`. No two pools share a stratum."""
    pools = []
    strata = 0
    for number, name in enumerate(names):
        path = _path(folder, name)
        try:
            pool = pd.read_parquet(path)
        except (OSError, pa.ArrowException):
            fix = f"Copy it again, or delete the folder {SAMPLES} and draw a new sample; the reviews stay"
            raise InputError(path, "is missing or damaged", fix) from None
        pools.append(pool.assign(pool=number, stratum=pool["stratum"] + strata))
        strata = pools[-1]["stratum"].max() + 1
    return pd.concat(pools, ignore_index=True)


def _placing(event: Event, names: Sequence[str]) -> tuple[object, ...]:
    """A server asks after every review, but only runs move a building."""
    return event.folder, event.stamp.runs, tuple(event.runs), tuple(names)


@cached(LRUCache(4), key=_placing, lock=threading.Lock())
def placed_pools(event: Event, names: Sequence[str]) -> pd.DataFrame:
    """The entries, each with the `sighting` that stands for it now, or `NONE`."""
    if not names:
        return pd.DataFrame(columns=[*_KEPT, "sighting"])
    entries = read_pools(event.folder, names)
    return entries[_KEPT].assign(sighting=_sightings(event, entries))


def can_be_sampled(event: Event) -> NDArray[np.bool_]:
    """Known buildings on assessed ground. One that stands only by its review would tilt a sample to the reviewed."""
    table = event.buildings.columns(["found_in", "model_class"])
    return ((table["found_in"] != VOUCHED) & (table["model_class"] != NOT_ASSESSED)).to_numpy(bool, na_value=False)


def labels_of(names: pd.Series, grades: Sequence[str]) -> Integers:
    """The number of each name among `grades`, or -1."""
    codes, distinct = pd.factorize(names)
    return np.append(pd.Index(grades).get_indexer(distinct), -1)[codes]


def _sightings(event: Event, entries: pd.DataFrame) -> Integers:
    """An entry ends when its building is gone, or is graded in a later picture. A building belongs to one entry."""
    known = event.buildings.take(can_be_sampled(event))
    rows = known.follow(entries["building_id"].to_numpy(object), entries[SIDES].to_numpy(float))
    followed = np.flatnonzero(rows != NONE)
    then = entries.iloc[followed].reset_index(drop=True)
    now = known.columns(["sighting", "run_id", "scene", "datetime"]).iloc[rows[followed]].reset_index(drop=True)

    is_later = (now["datetime"] - then["datetime"] >= LATER).to_numpy(bool)
    is_same_picture = then["scene_id"].notna() & (then["scene_id"] == _scene_ids(event, now)).fillna(False)
    goes_on = ~is_later | is_same_picture.to_numpy(bool)
    distinct, first = np.unique(now["sighting"].to_numpy(int)[goes_on], return_index=True)
    sightings = np.full(len(entries), NONE)
    sightings[followed[goes_on][first]] = distinct
    return sightings


def _scene_ids(event: Event, table: pd.DataFrame) -> pd.Series:
    keys = ["run_id", "scene"]
    scenes = event.coverage.reindex(columns=[*keys, "scene_id"]).astype("string").drop_duplicates(keys)
    return table[keys].astype("string").merge(scenes, how="left")["scene_id"].set_axis(table.index)


def _probability(table: pd.DataFrame, grades: Sequence[str]) -> Floats:
    """With no grader there is only a score, and the other classes share what it leaves."""
    given = table.reindex(columns=[f"p_{name}" for name in grades]).to_numpy(float, na_value=np.nan)
    score = table["score"].to_numpy(float, na_value=np.nan)[:, None]
    is_own = labels_of(table["class"], grades)[:, None] == np.arange(len(grades))
    guessed = np.where(is_own, score, (1 - score) / max(len(grades) - 1, 1))
    return np.where(np.isnan(given).all(axis=1, keepdims=True), guessed, np.nan_to_num(given))


def _path(folder: Path, name: str) -> Path:
    return folder / SAMPLES / "pools" / f"{name}.parquet"
