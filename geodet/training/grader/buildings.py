"""The labelled buildings of a folder, and the places around them that hold none."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from geodet.boxes import Boxes, Floats, Pixels, area, corners, intersection, iou
from geodet.inference.detector import Detector
from geodet.labels.labelled import LabelledImage, LabelledSet
from geodet.labels.twins import twin_of
from geodet.training.examples import hulls_of, read_pixels
from geodet.training.grader.recipe import Folder

NO_BUILDING = -1
LEAST_CANDIDATE_SCORE = 0.06
ON_BUILDING_IOU = 0.2
"""A detected box that overlaps a building less is no view of it."""
CLEAR_SHARE = 0.1
"""A place is empty if less than this of it, or of any building, is common to both."""
EMPTY_PLACES = 12
"""Tried in each image."""
HELD_OUT_RUN = 5
"""Images are held out in runs of this many, since those that follow each other often overlap."""


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    resolution_m: float
    hulls: Floats
    """Of all its buildings, as in an `Example`."""


@dataclass(frozen=True)
class Place:
    """Something to look at. Outlines are (k, 2), in the pixels of their picture."""

    picture: Picture
    event: str
    outline: Floats
    label: int
    """A class, or NO_BUILDING."""
    exact: bool = True
    """Whether the outline is the building's true one."""
    box: Floats | None = None
    """The corners of the box that a detector drew here, if that is to be the prompt."""
    before: "Place | None" = None


@dataclass(frozen=True)
class Places:
    buildings: list[Place]
    detected: list[Place]
    """Buildings again, each under a detector's box."""
    mistaken: list[Place]
    """A detector's boxes that hold no building."""
    empty: list[Place]
    """Buildings' outlines laid on ground that has none."""


def is_held_out(number: int, folder: Folder) -> bool:
    """Whether the image of that number is kept from training."""
    run = number // HELD_OUT_RUN
    return int((run + 1) * folder.held_out) > int(run * folder.held_out)


def read_places(folder: Folder, labelled: LabelledSet, before: LabelledSet | None, detector: Detector) -> Places:
    places = Places([], [], [], [])
    random = np.random.default_rng(0)
    for number, image in enumerate(labelled.images):
        if is_held_out(number, folder):
            continue
        picture = Picture(read_pixels(image), folder.resolution_m, hulls_of(image))
        buildings = _buildings(image, picture, folder)
        earlier = None
        if twin := twin_of(image, before):
            earlier = Picture(read_pixels(twin), folder.resolution_m, hulls_of(twin))
            standing = _buildings(twin, earlier, folder)
            buildings = _paired(buildings, image, standing, twin)
            found = _detect(detector, earlier)
            places.detected.extend(_detected(found, twin, standing))
            places.mistaken.extend(_clear(corners(found.xyxy), twin, picture, earlier, are_boxes=True))
        places.buildings.extend(buildings)
        if folder.outlines:
            found = _detect(detector, picture)
            places.detected.extend(_detected(found, image, buildings))
            places.mistaken.extend(_clear(corners(found.xyxy), image, picture, earlier, are_boxes=True))
            scattered = _scattered(places.buildings, picture, random)
            places.empty.extend(_clear(scattered, image, picture, earlier, are_boxes=False))
    return places


def _buildings(image: LabelledImage, picture: Picture, folder: Folder) -> list[Place]:
    outlines = image.outlines or list(corners(image.xyxy))
    exact = folder.outlines and bool(image.outlines)
    return [
        Place(picture, image.event, outline, int(label), exact)
        for outline, label in zip(outlines, image.label, strict=True)
    ]


def _paired(buildings: list[Place], image: LabelledImage, standing: list[Place], twin: LabelledImage) -> list[Place]:
    """Give each building its view from before the event."""
    if not (buildings and standing):
        return buildings
    overlap = iou(image.xyxy[:, None], twin.xyxy)
    return [
        replace(building, before=standing[row.argmax()]) if row.max() > ON_BUILDING_IOU else building
        for building, row in zip(buildings, overlap, strict=True)
    ]


def _detect(detector: Detector, picture: Picture) -> Boxes:
    assert detector.card.resolution_m
    scale = picture.resolution_m / detector.card.resolution_m
    pixels = cv2.resize(picture.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    (found,) = detector.detect([np.asarray(pixels, np.uint8)], LEAST_CANDIDATE_SCORE)
    return replace(found, xyxy=found.xyxy / scale)


def _detected(found: Boxes, image: LabelledImage, buildings: list[Place]) -> Iterator[Place]:
    if not buildings:
        return
    for box, overlap in zip(corners(found.xyxy), iou(found.xyxy[:, None], image.xyxy), strict=True):
        if overlap.max() > ON_BUILDING_IOU:
            yield replace(buildings[overlap.argmax()], box=box)


def _scattered(buildings: list[Place], picture: Picture, random: np.random.Generator) -> Iterator[Floats]:
    """The outlines of some of the buildings, moved to anywhere on the picture."""
    for number in random.integers(len(buildings), size=EMPTY_PLACES) if buildings else ():
        outline = buildings[number].outline
        yield outline - outline.mean(0) + random.uniform(0, picture.pixels.shape[1::-1])


def _clear(
    outlines: Iterable[Floats], image: LabelledImage, picture: Picture, earlier: Picture | None, are_boxes: bool
) -> Iterator[Place]:
    """Those of the outlines that lie on no building."""
    taken = np.vstack([image.xyxy, image.ignored])
    for outline in outlines:
        bounds = np.hstack([outline.min(0), outline.max(0)])
        if (intersection(bounds, taken) < CLEAR_SHARE * np.minimum(area(bounds), area(taken))).all():
            place = Place(picture, image.event, outline, NO_BUILDING, box=outline if are_boxes else None)
            yield replace(place, before=replace(place, picture=earlier)) if earlier else place
