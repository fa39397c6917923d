"""Puts the visits of a run into the index, and takes them out again for the standing rule."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from geodet.classes import Classes
from geodet.detect.sightings import rows_by_visit
from geodet.detect.visits import Visit
from geodet.index.selection import Row
from geodet.index.spatial import box_shape, place
from geodet.lonlat import Bounds, Shapes, extent, span
from geodet.publish.folder import RunFolder

_PLAIN_FIELDS = ("scene_id", "name", "captured", "sure", "whole", "made")


class RunVisits:
    """Gives each sighting of a run its visit, and learns how far each visit's sightings reach.

    The footprints that no scene shows belong to a visit with no ground, one beside each scene. It has that scene's id,
    so that they go with the rest of its result when the scene is run again.
    """

    def __init__(self, run: RunFolder, first_key: int) -> None:
        shown = run.visits() or [Visit.nowhere(run.classes)]
        beside = [
            replace(Visit.nowhere(each.classes, each.made), scene_id=each.scene_id, whole=False) for each in shown
        ]
        self._visits = shown + beside
        self._first_key = first_key
        self._positions = {visit.name: position for position, visit in enumerate(shown)}
        self._grounds = shapely.STRtree(shapely.envelope([visit.ground for visit in shown]))
        self._reach: dict[int, list[Bounds | None]] = defaultdict(list)
        for position, visit in enumerate(shown):
            self._reach[position].append(extent(np.array([visit.ground])))

    def take(self, scenes: Sequence[str | None], shapes: Shapes) -> list[int]:
        """The key of the visit of each sighting."""
        positions = np.array([self._positions.get(scene or "", -1) for scene in scenes], np.int64)
        unseen = np.flatnonzero(positions < 0)
        nearest = np.zeros(len(unseen), np.int64)
        located, scene = self._grounds.query_nearest(shapes[unseen], all_matches=False)
        nearest[located] = scene
        positions[unseen] = len(self._visits) // 2 + nearest
        for position, rows in rows_by_visit(positions).items():
            self._reach[int(position)].append(extent(shapes[rows]))
        return (self._first_key + positions).tolist()

    @property
    def place(self) -> shapely.Geometry | None:
        return _around([bounds for reach in self._reach.values() for bounds in reach])

    def columns(self) -> dict[str, list[Any]]:
        visits = [self._visits[position] for position in self._reach]
        return {
            "key": [self._first_key + position for position in self._reach],
            **{name: [getattr(visit, name) for visit in visits] for name in _PLAIN_FIELDS},
            "ground": [shapely.make_valid(visit.ground).wkb for visit in visits],
            "classes": [json.dumps(visit.classes.to_json()) for visit in visits],
            **place(np.array([_around(reach) for reach in self._reach.values()], object)),
        }


def _around(reach: Sequence[Bounds | None]) -> shapely.Geometry | None:
    bounds = span(np.array([box for box in reach if box], float).reshape(-1, 4))
    return box_shape(bounds) if bounds else None


def stored_visit(row: Row) -> Visit:
    plain = {name: getattr(row, name) for name in _PLAIN_FIELDS}
    return Visit(ground=shapely.from_wkb(row.ground), classes=Classes.from_json(row.classes), **plain)
