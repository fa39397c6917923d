"""A survey as three point layers: its findings, its photos and videos, and its buildings' levels."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.imagery.photos import Position
from geodet.survey.buildings import is_far
from geodet.survey.levels import find_rule
from geodet.survey.results import Observation, Survey
from geodet.vectors.columns import apart_from
from geodet.vectors.read import LONLAT

_FILE = {"scene": "str", "building": "str", "datetime": "str", "annotated": "str"}
_BOX = ("left", "top", "right", "bottom")


def detections(survey: Survey, place: Position | None) -> GeoDataFrame:
    """Each finding, at the position of its file. `place` is that of the one building that the user pointed out."""
    building = _building_of(survey)
    rows = []
    for file in survey.observations:
        for number, found in enumerate(file.findings, 1):
            row = _file(file, building, place)
            row |= {"id": f"{file.source}#{number}", "class": found.name, "score": found.score, "model": survey.model}
            row |= dict(zip(_BOX, found.box, strict=True))
            rows.append(row | {"seconds": found.seconds})
    columns = {"id": "str", "class": "str", "score": "float64", **_FILE, "model": "str"}
    return _points(rows, columns | dict.fromkeys((*_BOX, "seconds"), "float64"))


def photos(survey: Survey, place: Position | None) -> GeoDataFrame:
    """Every file, with the level that it alone would give as its `class`."""
    building = _building_of(survey)
    rows = []
    for file in survey.observations:
        level = find_rule([file.findings]).level
        row = _file(file, building, place)
        rows.append(row | {"class": level, "status": "assessed", "findings": len(file.findings)})
    for failure in survey.failures:
        row = {"scene": failure.source, "building": building[failure.source], "cause": failure.cause}
        rows.append(row | {"class": find_rule([]).level, "status": "failed", "position": place})
    return _points(rows, _FILE | {"class": "str", "status": "str", "findings": "Int64", "cause": "str"})


def coverage(survey: Survey, place: Position | None) -> GeoDataFrame:
    """Where the survey was made, which is also the place of its STAC Item."""
    files = photos(survey, place)[["scene", "status", "geometry"]]
    if place is None:
        return files
    return files.set_geometry([shapely.Point(place)] * len(files), crs=LONLAT)


def levels(survey: Survey, classes: Sequence[str], footprints: GeoDataFrame | None) -> GeoDataFrame:
    """Each building, with its evidence and its footprint's own attributes. The GIS style reads `class`."""
    rows = []
    for building in survey.buildings:
        row = building.model_dump()
        row |= {"building": building.name, "class": building.level, "evidence": building.evidence}
        row |= {"files": "; ".join(building.sources), "unread": "; ".join(building.unread)}
        rows.append(row | {f"{name}_count": building.counts.get(name, 0) for name in classes})
    words = ("building", "level", "class", "rule", "evidence", "overhead_class", "files", "unread", "note")
    counts = {f"{name}_count": "int64" for name in classes}
    table = _points(rows, dict.fromkeys(words, "str") | {"indicative": "bool"} | counts)
    if footprints is None:
        return table
    own = apart_from(footprints[footprints["building_id"].isin(table["building"])], table.columns)
    return table.join(own.drop(columns="geometry").convert_dtypes().set_index("building_id"), on="building")


def _building_of(survey: Survey) -> dict[str, str]:
    return {source: building.name for building in survey.buildings for source in building.sources + building.unread}


def _file(file: Observation, building: dict[str, str], place: Position | None) -> dict[str, Any]:
    """The time is text, since most cameras record no time zone."""
    row = {"scene": file.source, "building": building[file.source], "annotated": file.annotated}
    position = file.position
    if place and (position is None or is_far(position, place)):
        position = place
    return row | {"datetime": file.taken and file.taken.isoformat(), "position": position}


def _points(rows: Sequence[dict[str, Any]], columns: dict[str, str]) -> GeoDataFrame:
    points = [row.get("position") and shapely.Point(row["position"]) for row in rows]
    return GeoDataFrame(pd.DataFrame(rows, columns=list(columns)).astype(columns), geometry=points, crs=LONLAT)
