"""Chooses the after and the before picture of a building, and puts its outline on the building in each."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import cv2
import numpy as np
from affine import Affine

from geodet.detect.visits import CAPTURE_GAP_S
from geodet.errors import InputError, NotFoundError
from geodet.imagery.scene import Scene
from geodet.lonlat import Bounds, Plane
from geodet.publish.alignment import read_alignment
from geodet.publish.record import utc_text
from geodet.publish.whereabouts import Role
from geodet.service.map.scenes import RunScene, run_scene, scenes_in
from geodet.service.map.visits import Visits
from geodet.service.review.chips import Chip, cut_chip, cut_usual_chip
from geodet.service.review.documents import Moment
from geodet.service.review.places import Place
from geodet.service.review.subjects import Subject

LOSSLESS_PIXELS = 640 * 640
"""A picture this small is shown enlarged, where the marks of compression would pass for damage."""
JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
MOST_NEIGHBOURS = 8
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Shown:
    chip: Chip
    """Its `to_metres` counts from the middle of the outline, once that lies on the building."""
    pixel_m: float
    captured: datetime | None

    def encoded(self) -> tuple[bytes, str]:
        """The file, and its media type."""
        pixels = cv2.cvtColor(self.chip.pixels, cv2.COLOR_RGB2BGR)
        if pixels.shape[0] * pixels.shape[1] <= LOSSLESS_PIXELS:
            return cv2.imencode(".png", pixels)[1].tobytes(), "image/png"
        return cv2.imencode(".jpg", pixels, JPEG)[1].tobytes(), "image/jpeg"

    def description(self) -> str:
        facts = {
            "transform": self.chip.to_metres[:6],
            "width_m": self.chip.width_m,
            "pixel_m": self.pixel_m,
            "reduction": self.chip.reduction,
            "captured": self.captured and utc_text(self.captured),
        }
        return json.dumps(facts)


@dataclass(frozen=True)
class _Source:
    scene: Scene
    shift: tuple[float, float]
    """In degrees, from the outline to the building in this scene."""
    captured: datetime | None


def picture_of(
    subject: Subject, moment: Moment, width_m: float | None, visits: Visits, upcoming: Callable[[], Sequence[Place]]
) -> Shown | None:
    """None if there is no before or earlier imagery of the place. An InputError says why some cannot be read."""
    place = subject.place
    role: Role = "before" if moment == "before" else "after"
    sources = _earlier(subject, visits) if moment == "earlier" else _sources(subject, role, visits)
    for source in sources:
        on_scene = replace(place, lon=place.lon + source.shift[0], lat=place.lat + source.shift[1])
        if width_m is None:
            # It has room for the shift, so it can be cut with others before theirs are looked up.
            chip = _completed(cut_usual_chip(source.scene, place, upcoming), place, source.scene, role, visits)
            east, north = Plane(place.lon, place.lat).metres(np.array([on_scene.lon, on_scene.lat]))
            chip = replace(chip, to_metres=Affine.translation(-east, -north) @ chip.to_metres)
        else:
            chip = _completed(cut_chip(source.scene, on_scene, width_m), on_scene, source.scene, role, visits)
        if chip.shows(place.size_m):
            return Shown(chip, max(source.scene.metres), source.captured)
    if moment == "after":
        raise NotFoundError(subject.building.building_id, "is in no picture", "Run imagery that shows its place")
    return None


def _sources(subject: Subject, role: Role, visits: Visits) -> list[_Source]:
    """The scene that the run looked at. If it had no before imagery here, that of any run in the collection."""
    building = subject.building
    run = next((run for run in visits.runs if run.path.name == building.run_id), None)
    if run and building.scene:
        alignment = read_alignment(run.path, building.scene, building.building_id)
        if role == "after":
            return [_Source(run_scene(run, role, building.scene), alignment.after, building.captured)]
        if alignment.before_scene:
            return [_Source(run_scene(run, role, alignment.before_scene), alignment.before, alignment.before_datetime)]
    found = scenes_in(visits, role, _bounds(subject.place, building.size_m))
    return [_Source(each.scene, (0, 0), each.scene.datetime) for each in found]


def _earlier(subject: Subject, visits: Visits) -> list[_Source]:
    """The after scenes that the building's own is later than, the latest first."""
    building = subject.building
    if building.captured is None:
        return []
    latest = building.captured.timestamp() - CAPTURE_GAP_S
    sources = []
    for visit in visits.meeting(_bounds(subject.place, building.size_m)).visits:
        if visit.captured is not None and visit.captured <= latest:
            shift = read_alignment(visit.run.path, visit.name, building.building_id).after
            captured = datetime.fromtimestamp(visit.captured, UTC)
            sources.append(_Source(run_scene(visit.run, "after", visit.name), shift, captured))
    return sources


def _completed(chip: Chip, place: Place, scene: Scene, role: Role, visits: Visits) -> Chip:
    """A building may lie across the edge between two files. One of another day would pass for this day's."""
    if not chip.has_gaps:
        return chip
    try:
        near = scenes_in(visits, role, _bounds(place, chip.width_m))
        for other in _of_same_day(near, scene, role, visits)[:MOST_NEIGHBOURS]:
            chip = chip.filled_from(cut_chip(other, place, chip.width_m))
            if not chip.has_gaps:
                break
    except InputError:
        pass  # The gap stays black, and the building's own scene is still worth showing.
    return chip


def _of_same_day(near: Sequence[RunScene], scene: Scene, role: Role, visits: Visits) -> list[Scene]:
    """The run's date for an after scene may come from STAC or an option, and so outranks the file's own."""
    by_run = {(visit.run, visit.name): visit.captured for visit in visits.visits}

    def day(each: RunScene) -> float | None:
        tagged = each.scene.datetime.timestamp() if each.scene.datetime else None
        captured = by_run.get((each.run, each.name)) if role == "after" else tagged
        return None if captured is None else captured // DAY_SECONDS

    own = [day(each) for each in near if each.scene.href == scene.href]
    return [each.scene for each in near if each.scene.href != scene.href and day(each) in own]


def _bounds(place: Place, width_m: float) -> Bounds:
    (west, south), (east, north) = Plane(place.lon, place.lat).degrees(np.outer([-0.5, 0.5], [width_m, width_m]))
    return west, south, east, north
