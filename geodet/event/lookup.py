"""Finds the buildings that a file names. A rerun or a delivery may have come between writing it and reading it."""

from collections.abc import Collection, Iterator

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.event.event import Event
from geodet.event.following import SIDES
from geodet.event.pools import read_pools
from geodet.event.samples import read_draws
from geodet.publish.folder import RunFolder
from geodet.publish.layer import Layer
from geodet.vectors.read import LONLAT

_SEEN = ["building_id", "detection_id", "model_class", "run_id", "scene", "datetime", "geometry"]


def look_up(event: Event, ids: Collection[str]) -> GeoDataFrame:
    """By id, as each was last seen. The review of one that no longer stands follows it by place, like any other."""
    found = [event.find(ids).read()[_SEEN]]
    missing = set(ids).difference(found[0]["building_id"])
    for search in _in_runs, _in_pools:
        if missing:
            for some in search(event, missing):
                found.append(some)
                missing = missing.difference(some["building_id"])
    return by_id(pd.concat(found))


def as_captured(event: Event, buildings: GeoDataFrame, captured: pd.Series) -> GeoDataFrame:
    """These `buildings`, but for some, by id, the sighting in the picture that was `captured` at that time."""
    captured = captured[captured.index.isin(buildings.index)].dropna()
    if captured.empty:
        return buildings
    earlier = [
        some[some["datetime"].to_numpy() == captured[some["building_id"]].to_numpy()]
        for some in _in_runs(event, set(captured.index))
    ]
    return by_id(pd.concat([*earlier, buildings]))


def by_id(buildings: GeoDataFrame) -> GeoDataFrame:
    """The first of each id."""
    first = buildings.drop_duplicates("building_id")
    return first.set_axis(first["building_id"].to_numpy(object))


def as_run_gave(run: RunFolder, buildings: GeoDataFrame) -> GeoDataFrame:
    """Rows of a run's layer, with the columns that a review records."""
    return buildings.assign(model_class=buildings["class"], run_id=run.path.name)


def layers_of_runs(event: Event) -> Iterator[tuple[RunFolder, Layer]]:
    """The newest first. The event's own sightings lack those of a run that was wholly done again."""
    for run in reversed(event.runs.values()):
        yield from ((run, run.layer(name)) for name in ("buildings", "unmatched") if run.has(name))


def _in_runs(event: Event, ids: set[str]) -> Iterator[GeoDataFrame]:
    for run, layer in layers_of_runs(event):
        if any(ids.intersection(batch["building_id"].to_pylist()) for batch in layer.batches(["building_id"])):
            for piece in layer.pieces():
                yield as_run_gave(run, piece[piece["building_id"].isin(ids)]).reindex(columns=_SEEN)


def _in_pools(event: Event, ids: set[str]) -> Iterator[GeoDataFrame]:
    """Where the run itself has been deleted, the sample still knows the bounds."""
    if pools := read_draws(event.folder).pools:
        entries = read_pools(event.folder, pools)
        entries = entries[entries["building_id"].isin(ids)].iloc[::-1]
        boxes = shapely.box(*entries[SIDES].to_numpy(float).T)
        yield GeoDataFrame(entries[["building_id", "datetime"]], geometry=boxes, crs=LONLAT)
