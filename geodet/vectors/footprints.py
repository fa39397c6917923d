"""Reads the footprints on and beside some imagery, from a source that may cover the world."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.errors import InputError
from geodet.lonlat import Shapes, conform, extent, metres_per_degree, middles
from geodet.vectors import osm
from geodet.vectors.choice import FOOTPRINTS, Choice, choose, first_sample
from geodet.vectors.columns import apart_from, flattened
from geodet.vectors.layer import Layer
from geodet.vectors.read import concatenated, joined, no_polygons, no_shapes
from geodet.vectors.shapes import as_lonlat, in_lonlat, is_blank, is_polygon, repaired
from geodet.vectors.sizes import LARGEST_BUILDING_M2, areas_m2, is_too_large, too_large_note
from geodet.vectors.source import VectorSource
from geodet.vectors.window import Window

BESIDE_M = 50
"""Footprints this far off the imagery are held too, since they may be drawn some metres from their buildings."""
_ID_DECIMALS = 7
"""About a centimetre."""
_GRADE_COLUMNS = ("building_id", "class", "score", "evidence", "detection_id", "scene", "datetime", "found_in")


@dataclass(frozen=True)
class Footprints:
    table: GeoDataFrame
    """Building-sized polygons in longitude and latitude, with `building_id` and the user's own columns."""
    notes: tuple[str, ...]
    """What was chosen or left out. They hold no path."""
    _choice: Choice = field(repr=False)
    _near: Window | None = field(repr=False)

    def centres_of_others(self, zones: GeoDataFrame) -> Iterator[pd.DataFrame]:
        """The `lon` and `lat` of the buildings that are not in `table`, within the extent of lon/lat `zones`."""
        bounds = extent(conform(zones.geometry.to_numpy()))
        if self._near is None or bounds is None:
            return
        west, south, east, north = bounds
        if east < west:
            east += 360
        within = Window(shapely.box(west, south, east, north))
        for layer in self._choice.layers:
            for batch in layer.batches(within, osm.TAG_COLUMNS):
                shapes = in_lonlat(batch.geometry, layer.where)
                is_building = is_polygon(shapes) & (areas_m2(shapes) <= LARGEST_BUILDING_M2)
                is_other = is_building & ~osm.is_tagged_as_land(batch) & ~_is_near(shapes, self._near)
                centres = _centres(shapes[is_other])
                is_within = centres["lat"].between(south, north) & ((centres["lon"] - west) % 360 <= east - west)
                if is_within.any():
                    yield centres[is_within].reset_index(drop=True)


def read_footprints(source: VectorSource, near: shapely.Geometry | None) -> Footprints:
    """`near` is the imagery's outline in longitude and latitude. With none, every footprint is read."""
    choice = choose(source, FOOTPRINTS)
    window = None if near is None else Window(_with_margin(near))
    parts = [joined(layer, _near_batches(layer, window)) for layer in choice.layers]
    if all(part is None for part in parts):
        raise no_shapes(source)
    table = concatenated([part for part in parts if part is not None]).reset_index(drop=True)
    shapes = table.geometry.to_numpy()

    blank = is_blank(shapes)
    point_or_line = ~is_polygon(shapes) & ~blank
    land = osm.is_tagged_as_land(table) & is_polygon(shapes)
    kept = is_polygon(shapes) & ~land
    too_large = np.zeros(len(table), bool)
    too_large[kept] = is_too_large(shapes[kept])
    kept &= ~too_large
    if too_large.any() or not kept.any():
        _check_holds_buildings(source, choice)

    notes = _choice_notes(source, choice)
    counts = {"with no shape": blank.sum(), "points or lines": point_or_line.sum(), "tagged as land": land.sum()}
    if left_out := ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count):
        notes.append(f"Left out of {source.name}, as not buildings: {left_out}.")
    if too_large.any():
        notes.append(too_large_note(source.name, table[too_large]))
    if not kept.any():
        notes.append(f"No footprint of {source.name} lies on the imagery: check its place and its CRS.")
    footprints = identified(flattened(table))[kept].reset_index(drop=True)
    return Footprints(footprints, tuple(notes), choice, window)


def identified(footprints: GeoDataFrame) -> GeoDataFrame:
    """Give each footprint an id that follows from its place, so that it is the same in every run and file.

    Footprints with the same bounds are numbered in the file's order, and are always read together.
    """
    place = pd.util.hash_pandas_object(footprints.bounds.round(_ID_DECIMALS), index=False)
    repeat = place.groupby(place).cumcount().to_numpy(np.uint64)
    ids = [f"{number:016x}" for number in (place.to_numpy() + repeat).tolist()]
    footprints = apart_from(footprints, _GRADE_COLUMNS)
    footprints.insert(0, "building_id", pd.array(ids, dtype=str))
    return footprints


def _with_margin(imagery: shapely.Geometry) -> shapely.Geometry:
    _, south, _, north = imagery.bounds
    furthest_latitude = min(max(abs(south), abs(north)), 89)
    return imagery.buffer(BESIDE_M / metres_per_degree(furthest_latitude).min(), join_style="mitre")


def _near_batches(layer: Layer, window: Window | None) -> Iterator[GeoDataFrame]:
    for batch in layer.batches(window):
        if window:
            shapes = in_lonlat(batch.geometry, layer.where)
            batch = batch[_is_near(shapes, window) | is_blank(shapes)].copy()
        yield as_lonlat(repaired(batch, layer.where), layer.where)


def _is_near(lonlat: Shapes, window: Window) -> NDArray[np.bool_]:
    return window.meets(shapely.bounds(lonlat).round(_ID_DECIMALS))


def _centres(lonlat: Shapes) -> pd.DataFrame:
    """The middle of each shape's bounds."""
    longitude, latitude = middles(shapely.bounds(lonlat)).T
    longitude = np.where(longitude > 180, longitude - 360, longitude)
    return pd.DataFrame({"lon": longitude, "lat": latitude})


def _check_holds_buildings(source: VectorSource, choice: Choice) -> None:
    """Judges by the start of the file, since the few shapes on the imagery may not be typical of it."""
    sample = first_sample(choice.layers)
    if sample is None or is_blank(sample).all():
        raise no_shapes(source)
    polygons = sample[is_polygon(sample)]
    if not len(polygons):
        raise no_polygons(source)
    if (areas_m2(polygons) > LARGEST_BUILDING_M2).mean() > 0.5:
        fix = "Give the outlines of buildings; districts go after --zones, and an area after --aoi"
        raise InputError(source, "holds mostly polygons that are far larger than buildings", fix)


def _choice_notes(source: VectorSource, choice: Choice) -> list[str]:
    names = {layer.name for layer in choice.layers}
    was_guessed = not source.layer and len(names) < choice.among and choice.layers[0].title not in FOOTPRINTS.names
    return [f"The footprints are the layer {choice.layers[0].name} of {source.name}."] if was_guessed else []
