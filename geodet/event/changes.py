"""What has changed in an event since some time: the buildings that are newly assessed, worse, or less bad."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from geodet.boxes import Integers
from geodet.classes import NO_GRADE, NOT_ASSESSED, NOT_DETECTED, Classes
from geodet.errors import InputError, NotFoundError
from geodet.event.buildings import Buildings
from geodet.event.event import Event
from geodet.event.final import REVIEW
from geodet.event.following import LOST, SIDES
from geodet.publish.layer import BBOX, Layer
from geodet.query.literals import seconds
from geodet.vectors.columns import free_names

NEWLY_ASSESSED = "newly_assessed"
WORSENED = "worsened"
DOWNGRADED = "downgraded"
RECLASSED = "reclassed"
"""Between two classes that have no order."""
KINDS = (NEWLY_ASSESSED, WORSENED, DOWNGRADED)
COLOURS = {NEWLY_ASSESSED: "#6a3d9a", WORSENED: "#d7301f", DOWNGRADED: "#009e73", RECLASSED: "#8c510a"}
_COLUMNS = ("change", "previous_class", "changed_by")
_COMPARED = ["building_id", "class", "graded_by", "review_id", "run_id"]

Basis = Literal["arrival", "capture"]


@dataclass(frozen=True, eq=False)
class Changes(Layer):
    """The changed buildings as they stand now, then those that have gone, as they stood and with no class."""

    since: datetime
    basis: Basis
    """Whether `since` is compared with when runs and reviews came, or with when the imagery was taken."""
    standing: Buildings
    gone: Buildings
    table: pd.DataFrame
    """For each row: `change`, `previous_class`, `changed_by`, `class`, `zone`, `lon` and `lat`."""

    @property
    def counts_by_kind(self) -> dict[str, int]:
        return dict.fromkeys(KINDS, 0) | self.table["change"].value_counts().to_dict()

    @property
    def rows(self) -> int:
        return len(self.table)

    @cached_property
    def schema(self) -> pa.Schema:
        first, *rest = self.standing.schema
        names = free_names([field.name for field in rest], _COLUMNS)
        ours = [(name, pa.string()) for name in _COLUMNS]
        return pa.schema([first, *ours, *(field.with_name(name) for field, name in zip(rest, names, strict=True))])

    @property
    def geometry_types(self) -> list[str]:
        return sorted({*self.standing.geometry_types, *self.gone.geometry_types})

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.schema.append(pa.field("bbox", BBOX))
        shared = [name for name in schema.names if name not in _COLUMNS]
        stored_as = dict(zip(shared, [*self.standing.schema.names, "bbox"], strict=True))
        start = 0
        for layer in self.standing, self.gone:
            for batch in layer.batches([*layer.schema.names, "bbox"]):
                own = self.table.iloc[start : start + len(batch)]
                start += len(batch)
                arrays = []
                for field in schema:
                    if field.name in (*_COLUMNS, "class"):
                        arrays.append(pa.array(own[field.name].to_numpy(object, na_value=None), field.type))
                    elif stored_as[field.name] in batch.column_names:
                        arrays.append(batch[stored_as[field.name]].cast(field.type, safe=False))
                    else:
                        arrays.append(pa.nulls(len(batch), field.type))
                yield pa.record_batch(arrays, schema).select(list(columns or self.schema.names))


def parse_time(text: str) -> datetime:
    """ISO 8601, or a time as a report prints it."""
    try:
        return datetime.fromtimestamp(seconds(text.strip().removesuffix("UTC").strip()), UTC)
    except (InputError, ValueError, OverflowError):
        fix = "Write 2024-09-27 or 2024-09-27T14:00:00Z: the time at the top of the last report"
        raise InputError(f"--since `{text}`", "is not a time", fix) from None


def changes_since(event: Event, since: datetime, where: str | None = None) -> Changes:
    """With `where`, only the buildings that match it now, or matched it then."""
    earlier, basis = _as_it_was(event, since)
    now = event.buildings
    then = earlier.buildings if earlier else now.take([])
    classes = Classes.union([then.classes, now.classes])

    old = then.columns([*_COMPARED, *SIDES])
    heirs = now.follow(old["building_id"], old[SIDES].to_numpy()) if len(old) else np.empty(0, np.int64)
    forebears = _forebears(heirs, old["class"], len(now), classes)
    is_wanted, was_wanted = _wanted(now, then, where)
    is_wanted |= np.append(was_wanted, False)[forebears]

    previous = old[_COMPARED].reindex(forebears).reset_index(drop=True)
    table = _compared(previous, now.columns(_COMPARED), classes)
    is_changed = table["change"].notna().to_numpy() & is_wanted
    was_damage = old["class"].isin(list(filter(classes.may_be_damage, classes.names))).to_numpy()
    is_gone = (heirs == LOST) & was_damage & was_wanted
    lost = old[is_gone].reset_index(drop=True)
    tables = [table[is_changed], _compared(lost, lost[:0].reindex(lost.index), classes)]

    layers = now.take(is_changed), then.take(is_gone)
    places = pd.concat([layer.columns(["zone", "lon", "lat"]) for layer in layers], ignore_index=True)
    return Changes(event.folder / "changes", since, basis, *layers, pd.concat(tables, ignore_index=True).join(places))


def _as_it_was(event: Event, since: datetime) -> tuple[Event | None, Basis]:
    """Before the first run there was nothing to report. A time that parts the imagery can then only mean its dates."""
    is_before_first_run = all(run.created > since for run in event.runs.values())
    captured = event.coverage["datetime"]
    basis: Basis = "arrival"
    if is_before_first_run and (captured <= since).any() and (captured > since).any():
        basis = "capture"
    zones = None if event.zones is None else event.zones[["zone", "geometry"]]
    with suppress(NotFoundError):
        if basis == "capture":
            return Event.open(event.out, event.name, zones=zones, captured_by=since), basis
        if not is_before_first_run:
            return Event.open(event.out, event.name, until=since, zones=zones), basis
    return None, basis


def _forebears(heirs: Integers, old_classes: pd.Series, count: int, classes: Classes) -> Integers:
    """For each building of now, the one of then that it follows: the worst, if several were merged."""
    ranks = old_classes.map({name: classes.rank(name) for name in classes.names}).to_numpy(float)
    worst_last = np.argsort(ranks, kind="stable")
    worst_last = worst_last[heirs[worst_last] != LOST]
    forebears = np.full(count, LOST)
    forebears[heirs[worst_last]] = worst_last
    return forebears


def _wanted(now: Buildings, then: Buildings, where: str | None) -> tuple[np.ndarray, np.ndarray]:
    if where is None:
        return np.ones(len(now), bool), np.ones(len(then), bool)
    is_wanted = now.matches(where)
    with suppress(InputError):  # The filter may name a column that only later runs have.
        return is_wanted, then.matches(where)
    return is_wanted, np.zeros(len(then), bool)


def _compared(old: pd.DataFrame, new: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    """Row by row. A building that was not there, or is not, has no class."""
    names = [*classes.names, None]
    kinds = np.array([[_kind(before, after, classes) for after in names] for before in names], object)
    known = pd.Index(classes.names)
    change = kinds[known.get_indexer(old["class"]), known.get_indexer(new["class"])]

    is_reviewed = (old["graded_by"].fillna("") == REVIEW) | (new["graded_by"].fillna("") == REVIEW)
    has_other_review = old["review_id"].fillna("") != new["review_id"].fillna("")
    is_of_same_run = old["run_id"].fillna("") == new["run_id"].fillna("")
    changed_by = np.full(len(old), "run", object)
    changed_by[is_of_same_run.to_numpy(bool)] = "learning"
    changed_by[(is_reviewed & has_other_review).to_numpy(bool)] = "review"
    columns = {"change": change, "previous_class": old["class"], "changed_by": changed_by, "class": new["class"]}
    return pd.DataFrame(columns, dtype="string")


def _kind(before: str | None, after: str | None, classes: Classes) -> str | None:
    if before == after:
        return None
    is_graded = after is not None and classes.meaning(after) != NO_GRADE
    if before is None or classes.meaning(before) == NO_GRADE:
        is_first_seen = after == NOT_DETECTED and before in (None, NOT_ASSESSED)
        return NEWLY_ASSESSED if is_graded or is_first_seen else None
    if after is None or not is_graded:
        return DOWNGRADED if classes.may_be_damage(before) else None
    if classes.rank(after) == classes.rank(before):
        return RECLASSED
    return WORSENED if classes.rank(after) > classes.rank(before) else DOWNGRADED
