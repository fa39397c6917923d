"""Ties each photo and video of a survey to the building that it shows, among those that stand in a collection."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.detect.places import grown
from geodet.detect.rivals import SAME_IOU
from geodet.lonlat import Shapes
from geodet.publish.damage import DAMAGE
from geodet.publish.folder import RunFolder, find_runs
from geodet.survey.levels import WORST_FIRST, find_rule
from geodet.survey.matching import REACH_M, Match, match
from geodet.survey.outlines import is_survey, read_outlines
from geodet.survey.results import SURVEY_JSON, read_survey
from geodet.vectors.read import LONLAT

COLUMNS = {
    "survey": "str",  # COLLECTION/RUN
    "source": "str",
    "photo": "str",  # The same for copies of one picture, as when a growing folder is surveyed again.
    "building": "str",  # Its name in the survey.
    "is_named": "bool",  # The user said that all the survey's files show one building.
    "is_read": "bool",
    "level": "str",
    "heading": "float64",
}


def catalog_ties(out: Path) -> GeoDataFrame:
    rows = []
    for run in find_runs(out):
        if (run.path / SURVEY_JSON).is_file():
            with suppress(*DAMAGE):
                rows += tie_rows(run)
    return as_ties(rows)


def as_ties(rows: Sequence[dict[str, Any]]) -> GeoDataFrame:
    shapes = [row["geometry"] for row in rows]
    return GeoDataFrame(pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS), geometry=shapes, crs=LONLAT)


def tie_rows(run: RunFolder) -> list[dict[str, Any]]:
    """One for each file of a survey. Its geometry is its building's outline, or else its camera's position."""
    if not is_survey(run):
        return []
    survey = read_survey(run.path)
    outlines = read_outlines(run.path)
    name = f"{run.path.parent.name}/{run.path.name}"
    seen = {file.source: file for file in survey.observations}
    rows = []
    for building in survey.buildings:
        was_taken_off = building.name in outlines and outlines[building.name] is None
        if was_taken_off:
            continue
        for source in building.sources + building.unread:
            file = seen.get(source)
            camera = shapely.Point(file.position) if file and file.position else None
            row = {
                "survey": name,
                "source": source,
                "photo": run.item["assets"][file.annotated]["file:checksum"] if file else f"{name}/{source}",
                "building": building.name,
                "is_named": "building" in run.properties["geodet:settings"],
                "is_read": file is not None,
                "level": find_rule([file.findings] if file else []).level.value,
                "heading": file.heading if file else None,
                "geometry": outlines.get(building.name, camera),
            }
            rows.append(row)
    return rows


def reach(ties: GeoDataFrame) -> Shapes:
    """A box around each tie. A building that meets none, and whose id names none, has no bearing on them."""
    return shapely.box(*grown(shapely.bounds(ties.geometry.to_numpy()), REACH_M).T)


def attach(ties: GeoDataFrame, buildings: GeoDataFrame) -> pd.Series:
    """The `building_id` that each tie of some whole surveys belongs to, or NA."""
    ids = buildings["building_id"].to_numpy(object)
    known = set(buildings["building_id"][buildings["building_id"].isin(ties["building"])])
    names = ties["building"].to_numpy(object)
    is_named = ties["is_named"].to_numpy(bool)
    shapes = ties.geometry.to_numpy()
    headings = ties["heading"].to_numpy(float)
    found = np.full(len(ties), None, object)
    for files in ties.groupby(["survey", "building"]).indices.values():
        first = files[0]
        if names[first] in known:
            found[files] = names[first]
            continue
        if shapely.get_dimensions(shapes[first]) == 2:
            rows = [_in_place_of(shapes[first], buildings)] * len(files)
        else:
            matches = [_shown(shapes[file], headings[file], buildings) for file in files]
            rows = _of_one_folder(matches, shapely.is_missing(shapes[files]).tolist(), is_named[first])
        found[files] = [None if row is None else ids[row] for row in rows]
    return pd.Series(found, ties.index, "str", name="building_id")


def ground_levels(ties: GeoDataFrame, buildings: GeoDataFrame) -> pd.DataFrame:
    """By `building_id`, for those that have a file: the worst `ground_level`, and how many `photos`."""
    return levels_of(ties, attach(ties, buildings))


def levels_of(ties: GeoDataFrame, building_ids: pd.Series) -> pd.DataFrame:
    levels = pd.Categorical(ties["level"], WORST_FIRST, ordered=True)
    files = pd.DataFrame({"level": levels, "photo": ties["photo"].where(ties["is_read"])})
    by_building = files.groupby(building_ids)
    worst = by_building["level"].min().astype("str")
    return pd.DataFrame({"ground_level": worst, "photos": by_building["photo"].nunique()})


def _in_place_of(outline: shapely.Geometry, buildings: GeoDataFrame) -> int | None:
    """The building that fits the outline best, by the measure and the limit by which a review follows its own."""
    rows = buildings.sindex.query(outline, sort=True)
    ours = shapely.make_valid(outline, method="structure")
    theirs = shapely.make_valid(buildings.geometry.to_numpy()[rows], method="structure")
    shared = shapely.area(shapely.intersection(ours, theirs))
    iou = shared / (ours.area + shapely.area(theirs) - shared)
    return int(rows[iou.argmax()]) if (iou >= SAME_IOU).any() else None


def _shown(camera: shapely.Point | None, heading: float, buildings: GeoDataFrame) -> Match | None:
    if camera is None:
        return None
    return match(buildings, (camera.x, camera.y), None if np.isnan(heading) else heading)


def _of_one_folder(matches: Sequence[Match | None], unplaced: Sequence[bool], is_named: bool) -> list[int | None]:
    """A folder should hold one building, so a file goes with most of the others unless its position says no."""
    votes = Counter(shown.row for shown in matches if shown)
    if not votes:
        return [None] * len(matches)
    ((common, count),) = votes.most_common(1)
    if is_named:
        return [common] * len(matches)
    placed = unplaced.count(False)
    has_majority = count > placed / 2
    rows: list[int | None] = []
    for shown in matches:
        if shown is None:
            rows.append(None)
        elif has_majority and not shown.is_sure and common in shown.in_reach:
            rows.append(common)
        else:
            rows.append(shown.row)
    # A file with no position could show any of the folder's buildings, so it is tied only if there is just one.
    is_one_building = rows.count(common) == placed
    for file, has_no_position in enumerate(unplaced):
        if has_no_position and is_one_building:
            rows[file] = common
    return rows
