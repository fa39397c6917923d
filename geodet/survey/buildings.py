"""Groups a survey's files by building, and gives each building its level."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats
from geodet.imagery.photos import Position
from geodet.lonlat import Plane, metres_per_degree
from geodet.survey.levels import find_rule
from geodet.survey.results import Building, Failure, Observation

REACH_M = 30  # From the far side of a street, with a phone's error of some metres.
SCATTER_M = 200  # Cameras further than this from their middle are not all looking at one building.
# Other values of a footprint's `class`, such as Overture's `residential`, say nothing about damage.
OVERHEAD_CLASSES = ("undamaged", "damaged", "destroyed", "not_detected", "not_assessed")
NAME_COLUMNS = ("name", "address", "osm_id", "id", "@id")
SCATTERED = f"its files were taken over {SCATTER_M} m apart; give each building a folder, or use --footprints"
UNMATCHED = f"these files have no position or no footprint within {REACH_M} m, and are grouped by folder"
Result = Observation | Failure


def assess(results: Sequence[Result], footprints: GeoDataFrame | None, name: str | None) -> list[Building]:
    """A file belongs to the building `name`, or else to the nearest footprint in reach, or else to its folder."""
    groups: dict[str | int, list[Result]] = defaultdict(list)
    for result in results:
        position = result.position if isinstance(result, Observation) else None
        row = _nearest(footprints, position) if footprints is not None and position and not name else None
        groups[name or (str(PurePosixPath(result.source).parent) if row is None else row)].append(result)
    unmatched = None if footprints is None or name else UNMATCHED
    return [
        _on_footprint(footprints.iloc[[key]], files)
        if footprints is not None and isinstance(key, int)
        else _building(str(key), files, unmatched)
        for key, files in groups.items()
    ]


def _nearest(footprints: GeoDataFrame, position: Position) -> int | None:
    reach = REACH_M / metres_per_degree(position[1])
    rows = footprints.sindex.query(shapely.box(*(position - reach), *(position + reach)), sort=True)
    near = Plane(*position).project(footprints.geometry.iloc[rows].to_numpy())
    metres = shapely.distance(near, shapely.Point(0, 0))
    return int(rows[metres.argmin()]) if (metres <= REACH_M).any() else None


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


def _on_footprint(footprint: GeoDataFrame, files: Sequence[Result]) -> Building:
    row = footprint.iloc[0].dropna().rename(str.lower)
    # `read_overlays` puts `source_` before the names that it uses itself. Only a run's layer has `building_id`.
    overhead = str(row.get("source_class", "")).strip().lower()
    graded = "source_building_id" in row or overhead in OVERHEAD_CLASSES
    return _building(row["building_id"], files).model_copy(
        update={
            "overhead_class": overhead if graded and overhead else None,
            "known_as": next((str(row[column]) for column in NAME_COLUMNS if column in row), None),
            "position": row["geometry"].point_on_surface().coords[0][:2],
            "note": None,
        }
    )
