"""Turns a collection's reviews into labels, as if they had been drawn in a GIS."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.classes import NOT_A_BUILDING
from geodet.detect.places import grown
from geodet.errors import InputError
from geodet.event.event import Event
from geodet.event.final import REVIEW
from geodet.event.following import SIDES
from geodet.event.log import LOG
from geodet.publish.stac import COLLECTION
from geodet.vectors.read import LONLAT, read_area
from geodet.vectors.source import VectorSource

SURROUNDINGS_M = 30
"""Around each reviewed building: more than a grader's chip shows."""


@dataclass(frozen=True)
class Reviewed:
    labels: VectorSource
    """The reviewed buildings with their `class`, and their neighbours with none, so that those are not background."""
    area: VectorSource


def read_reviewed(source: VectorSource, aoi: VectorSource | None) -> Reviewed | None:
    """None unless `source` is a collection's folder or its review log."""
    path = Path(source.href)
    folder = (path.parent if path.name == LOG else path).absolute()
    if source.table is not None or not any((folder / name).is_file() for name in (LOG, COLLECTION)):
        return None
    event = Event.open(folder.parent, folder.name)
    table = event.buildings.columns(["class", "graded_by", *SIDES])
    bounds = table[SIDES].to_numpy(float)
    is_reviewed = (table["graded_by"] == REVIEW).to_numpy(bool)
    is_building = (table["class"] != NOT_A_BUILDING).to_numpy(bool)
    if not (is_reviewed & is_building).any():
        raise InputError(source, "has no review that gives a class", "Review some buildings first")

    ground = shapely.union_all(shapely.box(*grown(bounds[is_reviewed], SURROUNDINGS_M).T))
    if aoi:
        ground = ground.intersection(read_area(aoi))
    shapely.prepare(ground)
    is_shown = is_building & shapely.intersects(ground, shapely.box(*bounds.T))
    names = np.where(is_reviewed, table["class"], "")[is_shown]
    labels = GeoDataFrame({"class": names}, geometry=event.buildings.take(is_shown).outlines(), crs=LONLAT)
    area = GeoDataFrame(geometry=[ground], crs=LONLAT)
    return Reviewed(VectorSource(str(folder), table=labels), VectorSource(str(folder), table=area))
