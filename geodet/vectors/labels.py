"""Reads labels that were drawn in a GIS. One that is lost would teach that its building is not there."""

from dataclasses import dataclass

from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.vectors.choice import LABELS
from geodet.vectors.read import read_table
from geodet.vectors.shapes import as_lonlat, is_blank, is_polygon
from geodet.vectors.sizes import is_too_large, too_large_note
from geodet.vectors.source import VectorSource


@dataclass(frozen=True)
class Labels:
    table: GeoDataFrame
    """Building-sized polygons in their own CRS, indexed by their row in the file."""
    notes: tuple[str, ...]


def read_labels(source: VectorSource) -> Labels:
    table = read_table(source, LABELS)
    lonlat = as_lonlat(table, source)
    shapes = lonlat.geometry.to_numpy()
    blank = is_blank(shapes)
    if blank.any():
        cause = f"feature {blank.argmax() + 1} has no readable shape"
        raise InputError(source, cause, "Draw it again, or delete its row")
    if not is_polygon(shapes).all():
        row = is_polygon(shapes).argmin()
        place = shapes[row].representative_point()
        cause = f"feature {row + 1} (longitude {place.x:.5f}, latitude {place.y:.5f}) is a point or a line"
        raise InputError(source, cause, "Draw each building as a polygon")
    too_large = is_too_large(shapes)
    if too_large.all():
        raise InputError(source, "holds only polygons that are far larger than buildings", "Draw each building")
    notes = (too_large_note(source.name, lonlat[too_large]),) if too_large.any() else ()
    return Labels(table[~too_large], notes)
