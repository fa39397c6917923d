"""The columns of an event's buildings, beside those of a run's."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from geodet.publish import fields
from geodet.publish.folder import RunFolder
from geodet.vectors.columns import free_names

TIME = pa.timestamp("ms", "UTC")
FINAL = {
    "model_class": pa.string(),
    "graded_by": pa.string(),
    "reviewer": pa.string(),
    "reviewed_at": TIME,
    "answer": pa.string(),
    "conflict": pa.bool_(),
    "zone": pa.string(),
}
"""What an event adds to each building."""
_ARROW = {"string": pa.string(), "float64": pa.float64(), fields.TIME: TIME}


def our_types(grades: Sequence[str]) -> dict[str, pa.DataType]:
    of_a_run = {name: _ARROW[kind] for name, kind in fields.buildings(grades).items()}
    return of_a_run | FINAL | {"run_id": pa.string()}


def own_columns(run: RunFolder, stored: Sequence[str]) -> dict[str, str]:
    """Of the columns that a run's layer `buildings` has, its footprints' own, by the name that the event gives each."""
    if not run.footprint_counts:
        return {}
    ours = {*fields.buildings(list(run.counts)), "geometry", "bbox"}
    own = [name for name in stored if name not in ours]
    return dict(zip(free_names(own, list(FINAL)), own, strict=True))


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """Where runs disagree on a column's type, text holds them all."""
    distinct = set(types)
    if len(distinct) == 1:
        return distinct.pop()
    if all(map(pa.types.is_integer, distinct)):
        return pa.int64()
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in distinct):
        return pa.float64()
    return pa.string()
