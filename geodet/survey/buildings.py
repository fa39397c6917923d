"""Groups a survey's files by building, and gives each building its level."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats
from geodet.imagery.photos import Position
from geodet.lonlat import Plane
from geodet.survey.levels import find_rule
from geodet.survey.matching import REACH_M, Match, match
from geodet.survey.results import Building, Failure, Observation

SCATTER_M = 200  # Cameras further than this from their middle are not all looking at one building.
# Other values of a footprint's `class`, such as Overture's `residential`, say nothing about damage.
OVERHEAD_CLASSES = ("undamaged", "damaged", "destroyed", "not_detected", "not_assessed")
NAME_COLUMNS = ("name", "address", "osm_id", "id", "@id")
SCATTERED = f"its files were taken over {SCATTER_M} m apart; give each building a folder, or use --footprints"
UNMATCHED = f"these files have no position or no footprint within {REACH_M} m, and are grouped by folder"
NEIGHBOURS = "a camera was as near to another footprint, and nothing tells which it faced; check the pictures"
ELSEWHERE = f"a file was taken over {SCATTER_M} m from this building; check that it shows it"
Result = Observation | Failure


def assess(results: Sequence[Result], footprints: GeoDataFrame | None, name: str | None) -> list[Building]:
    """A file belongs to the building `name`, or else to the footprint that it shows, or else to its folder."""
    groups: dict[str | int, list[Result]] = defaultdict(list)
    doubtful = set()
    for result in results:
        shown = None if name else _footprint_of(result, footprints)
        if shown is None:
            groups[name or str(PurePosixPath(result.source).parent)].append(result)
            continue
        groups[shown.row].append(result)
        if shown.is_doubtful:
            doubtful.add(shown.row)
    unmatched = None if footprints is None or name else UNMATCHED
    buildings = []
    for key, files in groups.items():
        if footprints is not None and isinstance(key, int):
            buildings.append(_on_footprint(footprints.iloc[[key]], files, NEIGHBOURS if key in doubtful else None))
        else:
            buildings.append(_building(str(key), files, unmatched))
    return buildings


def on_outline(building: Building, outline: shapely.Geometry, files: Sequence[Result]) -> Building:
    """A building that the user pointed out is where its outline is, wherever its cameras were."""
    return _at(building, _point_in(outline), files)


def _at(building: Building, position: Position, files: Sequence[Result]) -> Building:
    cameras = [file.position for file in files if isinstance(file, Observation) and file.position]
    is_elsewhere = any(is_far(camera, position) for camera in cameras)
    return building.model_copy(update={"position": position, "note": ELSEWHERE if is_elsewhere else None})


def is_far(camera: Position, building: Position) -> bool:
    return bool(np.linalg.norm(Plane(*building).metres(np.array(camera))) > SCATTER_M)


def with_files(building: Building, files: Sequence[Result], has_outline: bool) -> Building:
    """The same building, judged by `files` alone."""
    judged = _building(building.name, files, None if building.note == SCATTERED else building.note)
    kept = {"known_as": building.known_as, "overhead_class": building.overhead_class}
    if building.note == ELSEWHERE and building.position:
        return _at(judged, building.position, files)
    if has_outline:
        return judged.model_copy(update=kept | {"position": building.position, "note": building.note})
    return judged.model_copy(update=kept)


def _point_in(outline: shapely.Geometry) -> Position:
    point = outline.point_on_surface()
    return point.x, point.y


def _footprint_of(result: Result, footprints: GeoDataFrame | None) -> Match | None:
    if footprints is None or not isinstance(result, Observation) or result.position is None:
        return None
    return match(footprints, result.position, result.heading)


def _building(name: str, files: Sequence[Result], note: str | None = None) -> Building:
    seen = [file for file in files if isinstance(file, Observation)]
    rule = find_rule([file.findings for file in seen])
    positions = np.array([file.position for file in seen if file.position])
    middle = _middle(positions) if len(positions) else None
    if len(positions) and middle is None:
        note = note or SCATTERED
    return Building(
        name=name,
        level=rule.level,
        rule=rule.words,
        counts=Counter(finding.name for file in seen for finding in file.findings),
        sources=[file.source for file in seen],
        unread=[file.source for file in files if isinstance(file, Failure)],
        position=middle,
        note=note,
    )


def _middle(positions: Floats) -> Position | None:
    """None if the cameras are too far apart to be looking at one building."""
    plane = Plane(*positions[0])
    metres = plane.metres(positions)
    middle = np.median(metres, axis=0)
    if np.linalg.norm(metres - middle, axis=1).max() > SCATTER_M:
        return None
    longitude, latitude = plane.degrees(middle).round(8).tolist()
    return longitude, latitude


def _on_footprint(footprint: GeoDataFrame, files: Sequence[Result], note: str | None) -> Building:
    row = footprint.iloc[0].dropna().rename(str.lower)
    # `read_footprints` puts `source_` before the names that it uses itself. Only a run's layer has `building_id`.
    overhead = str(row.get("source_class", "")).strip().lower()
    graded = "source_building_id" in row or overhead in OVERHEAD_CLASSES
    return _building(row["building_id"], files).model_copy(
        update={
            "overhead_class": overhead if graded and overhead else None,
            "known_as": next((str(row[column]) for column in NAME_COLUMNS if column in row), None),
            "position": _point_in(row["geometry"]),
            "note": note,
        }
    )
