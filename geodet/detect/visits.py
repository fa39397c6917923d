"""A visit is one scene as one run assessed it. This says which of two visits is later, and which repeats another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

import shapely

from geodet.classes import Classes

CAPTURE_GAP_S = 3600
"""The files of one flight or one export are stamped minutes apart, and none of them is a later picture."""
TIME_ZONE_S = 12 * 3600
"""A file's tag names no time zone, so the true time may be this much later than it reads."""
_SAME_GROUND = 0.5
"""The share of the smaller ground that two visits of one file have in common, at the least."""


@dataclass(frozen=True)
class Visit:
    scene_id: str
    """The same for one file in every run. Empty for the runs of format version 1, which did not record it."""
    name: str
    ground: shapely.Geometry
    """What was assessed, in longitude and latitude, cut at 180 degrees."""
    classes: Classes
    captured: float | None = None
    """In seconds since 1970."""
    sure: bool = False
    """Whether `captured` is known to be the time of capture. A file's own tag may be the time of export."""
    whole: bool = True
    """False if the run kept to an area, or could not read part of the scene."""
    made: float = 0
    """When the run was made. It matters only between visits of the same scene."""

    @classmethod
    def nowhere(cls, classes: Classes, made: float = 0) -> Self:
        """Holds the footprints of a run that none of its scenes shows."""
        return cls("", "", shapely.Polygon(), classes, made=made)

    def is_later_than(self, other: "Visit") -> bool:
        """Going by their dates, whatever these are worth."""
        if self.captured is None or other.captured is None:
            return False
        return self.captured >= other.captured + CAPTURE_GAP_S

    def is_surely_later_than(self, other: "Visit") -> bool:
        """A tag is no earlier than the capture, so it can show that a picture is old, but not that it is new."""
        if self.captured is None or other.captured is None or not self.sure:
            return False
        doubt = 0 if other.sure else TIME_ZONE_S
        return self.captured >= other.captured + doubt + CAPTURE_GAP_S


@dataclass(frozen=True)
class Redone:
    """How much of a visit later runs of the same scene have replaced."""

    wholly: bool
    ground: shapely.Geometry


def redone(visits: Sequence[Visit]) -> dict[int, Redone]:
    """By position, the visits whose scene was run again. A rerun of part of a scene replaces only what it assessed."""
    by_id = defaultdict(list)
    by_file = defaultdict(list)
    for visit in visits:
        by_id[visit.scene_id].append(visit)
        by_file[file_name(visit)].append(visit)

    found = {}
    for position, (visit, wholly) in enumerate(zip(visits, wholly_redone(visits, visits), strict=True)):
        certain = [other for other in by_id[visit.scene_id] if visit.scene_id and other.made > visit.made]
        likely = [other for other in by_file[file_name(visit)] if other.made > visit.made and _looks_same(visit, other)]
        if certain or likely:
            found[position] = Redone(wholly, shapely.union_all([other.ground for other in certain + likely]))
    return found


def wholly_redone(visits: Iterable[Any], others: Iterable[Any]) -> list[bool]:
    """For each visit, whether one of the others is a later run of all its scene. It reads no ground."""
    latest: dict[str, float] = {}
    for other in others:
        if other.scene_id and other.whole:
            latest[other.scene_id] = max(other.made, latest.get(other.scene_id, other.made))
    return [latest.get(visit.scene_id, visit.made) > visit.made for visit in visits]


def file_name(visit: Visit) -> str:
    return PurePosixPath(visit.name).name


def _looks_same(visit: Visit, other: Visit) -> bool:
    """Where either has no id, files of one name are one scene if they show the same ground and their dates agree."""
    if visit.scene_id and other.scene_id:
        return False
    if visit.captured is not None and other.captured is not None and visit.captured != other.captured:
        return False
    shared = shapely.intersection(visit.ground, other.ground).area
    return bool(shared > _SAME_GROUND * min(visit.ground.area, other.ground.area))
