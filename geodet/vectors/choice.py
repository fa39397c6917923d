"""Chooses the one layer that fits a purpose, or refuses and lists them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase

import numpy as np

from geodet.errors import InputError
from geodet.hrefs import redact, suffix
from geodet.lonlat import Shapes
from geodet.vectors.files import OSM
from geodet.vectors.finder import Finder, prepare_all
from geodet.vectors.layer import Layer
from geodet.vectors.osm import BOUNDARY_PREFIX
from geodet.vectors.shapes import in_lonlat, is_polygon
from geodet.vectors.sizes import LARGEST_TYPICAL_BUILDING_M2, areas_m2
from geodet.vectors.source import VectorSource

_MOST_LISTED = 30
Tables = dict[str, list[Layer]]
"""The parts of each table, by its name."""


class Scale(Enum):
    BUILDING = "building"
    DISTRICT = "district"


@dataclass(frozen=True)
class Purpose:
    what: str
    scale: Scale | None
    """Of the polygons that fit. With none, shapes of any kind do."""
    names: tuple[str, ...] = ()
    """A layer with one of these names is the one, the earlier name first."""
    words: tuple[str, ...] = ()
    """Of several layers that fit, the one with such a word in its name."""
    joins_folders: bool = False
    """Whether the folders of a KML file, which GDAL gives as layers, are read together."""


FOOTPRINTS = Purpose(
    "footprints", Scale.BUILDING, ("buildings", "building", "detections"), ("building", "footprint"), True
)
LABELS = Purpose("labels", Scale.BUILDING, ("labels", "buildings", "detections"), ("label",), True)
ZONES = Purpose("zones", Scale.DISTRICT, ("zones",))
AREA = Purpose("area", Scale.DISTRICT, ("aoi", "area"), joins_folders=True)
ANY_SHAPES = Purpose("shapes", None, joins_folders=True)


@dataclass(frozen=True)
class Choice:
    layers: list[Layer]
    among: int
    """How many tables there were to choose from."""
    finder: Finder
    """Keeps what was downloaded or unpacked."""


def choose(source: VectorSource, purpose: Purpose) -> Choice:
    wants_boundaries = purpose.scale is not Scale.BUILDING or (source.layer or "").startswith(BOUNDARY_PREFIX)
    finder = Finder(source, wants_boundaries)
    tables: Tables = {}
    for layer in finder.layers():
        tables.setdefault(layer.name, []).append(layer)
    if not tables:
        raise InputError(source, "holds no shapes that can be read", "Give a vector file, or a folder or zip of them")
    if source.layer:
        names = _named(source, source.layer, tables)
    else:
        tables = {name: parts for name, parts in tables.items() if not parts[0].by_name_only}
        names = _fitting(source, purpose, tables)
    layers = [layer for name in names for layer in tables[name]]
    prepare_all(layers)
    return Choice(layers, len(tables), finder)


def _named(source: VectorSource, wanted: str, tables: Tables) -> list[str]:
    if wanted in tables:
        return [wanted]
    titled = _titled(wanted, tables)
    if len(titled) == 1:
        return titled
    if titled:
        raise _refusal(source, "has several layers of that name", titled)
    matching = [name for name in tables if fnmatchcase(name.lower(), wanted.lower())]
    if not matching:
        raise _refusal(source, "has no such layer", list(tables))
    return matching


def _titled(title: str, tables: Tables) -> list[str]:
    return [name for name, parts in tables.items() if title.lower() in {name.lower(), parts[0].title.lower()}]


def _fitting(source: VectorSource, purpose: Purpose, tables: Tables) -> list[str]:
    is_osm = suffix(source.href) in OSM
    if len(tables) == 1 and not is_osm:
        return list(tables)
    for title in purpose.names:
        if len(titled := _titled(title, tables)) == 1:
            return titled
    if purpose.joins_folders and suffix(source.href) in {".kml", ".kmz"}:
        return list(tables)
    fitting = [name for name, parts in tables.items() if _fits(parts, purpose)]
    if not fitting:
        raise _refusal(source, f"has no layer that looks like {purpose.what}", list(tables))
    worded = [name for name in fitting if any(word in tables[name][0].title.lower() for word in purpose.words)]
    if len(fitting) == 1:
        return fitting
    if len(worded) == 1:
        return worded
    raise _refusal(source, f"has several layers that could be the {purpose.what}", fitting)


def _fits(parts: list[Layer], purpose: Purpose) -> bool:
    sample = first_sample(parts)
    if sample is None or purpose.scale is None:
        return sample is not None
    polygons = sample[is_polygon(sample)]
    if not len(polygons):
        return False
    is_building_sized = np.median(areas_m2(polygons)) <= LARGEST_TYPICAL_BUILDING_M2
    return bool(is_building_sized) == (purpose.scale is Scale.BUILDING)


def first_sample(layers: Sequence[Layer]) -> Shapes | None:
    """The first few shapes, in longitude and latitude, if there are any."""
    for layer in layers:
        if (sample := layer.sample()) is not None:
            return in_lonlat(sample.geometry, layer.where)
    return None


def _refusal(source: VectorSource, cause: str, names: list[str]) -> InputError:
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
    fix = f"Choose one of {listed}, as in {redact(source.href)}::{names[0]}"
    return InputError(source, cause, fix)
