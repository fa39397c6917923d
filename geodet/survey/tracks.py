"""Follows damage through a video, so that one crack seen in many frames counts once.

The camera's motion between frames is measured on the picture itself, and every box seen so far is carried along
with it, also while it is out of view. A detection that lands on a carried box of its class is the same damage.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Boxes, Floats, Pixels, area, intersection, iou
from geodet.boxes.nms import winners
from geodet.survey.motion import Camera

SAME_DAMAGE = 0.3  # Share of the smaller box: low, because damage enters the view a piece at a time.
SHRINK = 0.25  # Per sample. The model often sees only a part of a long crack, and then another part.
FLICKER_SECONDS = 0.5  # Among samples closer than this, a box that only one of them shows is noise.


@dataclass
class Track:
    """One piece of damage, as the frame with its highest score shows it."""

    label: int
    score: float
    box: Floats
    seconds: float
    frames: int = 0


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._carried: Floats = np.empty((0, 4))
        self._times: list[float] = []
        self._classes: list[set[int]] = []
        self._camera = Camera()

    def add(self, seconds: float, pixels: Pixels, boxes: Boxes) -> None:
        self._times.append(seconds)
        self._classes.append(set(boxes.label.tolist()))
        self._carried = _moved(self._carried, self._camera.motion(pixels))
        labels = np.array([track.label for track in self._tracks])
        shown: dict[int, Floats] = {}
        before = self._carried
        for box, score, label in zip(boxes.xyxy, boxes.score.tolist(), boxes.label.tolist(), strict=True):
            same = (labels == label) & _overlap(box, before)
            sighting = Track(label, score, box, seconds)
            if not same.any():
                index = len(self._tracks)
                self._tracks.append(sighting)
                self._carried = np.vstack([self._carried, box])
            else:
                index = int(np.argmax(np.where(same, iou(box, before), 0)))
                if score > self._tracks[index].score:
                    sighting.frames = self._tracks[index].frames
                    self._tracks[index] = sighting
            shown[index] = _hull(shown.get(index, box), box)
        for index, box in shown.items():
            self._tracks[index].frames += 1
            self._carried[index] = _refreshed(self._carried[index], box, pixels)

    def tracks(self) -> list[Track]:
        dense = len(self._times) > 2 and np.median(np.diff(self._times)) < FLICKER_SECONDS
        steady = {label for one, following in pairwise(self._classes) for label in one & following}
        steady -= {track.label for track in self._tracks if track.frames > 1}
        kept = []
        for number, track in sorted(enumerate(self._tracks), key=lambda entry: -entry[1].score):
            # A class that two samples in a row show counts once even where the camera could not be followed.
            if track.frames > 1 or not dense or track.label in steady:
                kept.append(number)
                steady.discard(track.label)
        # Two ends of one crack may start as two tracks, and grow together once the middle is seen.
        boxes = self._carried[kept]
        labels = np.array([self._tracks[number].label for number in kept])
        best = winners(boxes, lambda a, b: (labels[a] == labels[b]) & _overlap(boxes[a], boxes[b]))
        return [self._tracks[kept[rank]] for rank in np.unique(best)]


def _moved(xyxy: Floats, motion: Floats) -> Floats:
    """Centres move and sizes zoom; boxes do not turn, or a shaking camera would make them grow without end."""
    centre = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ motion[:, :2].T + motion[:, 2]
    half = (xyxy[:, 2:] - xyxy[:, :2]) / 2 * np.hypot(*motion[:, 0])
    return np.hstack([centre - half, centre + half])


def _overlap(a: Floats, b: Floats) -> NDArray[np.bool_]:
    return intersection(a, b) > SAME_DAMAGE * np.minimum(area(a), area(b))


def _hull(a: Floats, b: Floats) -> Floats:
    return np.concatenate([np.minimum(a[:2], b[:2]), np.maximum(a[2:], b[2:])])


def _refreshed(carried: Floats, seen: Floats, pixels: Pixels) -> Floats:
    """The carried box grows at once to what is seen, and shrinks slowly, and not at all where it is out of view."""
    out_of_view = np.concatenate([carried[:2] < 0, carried[2:] > pixels.shape[1::-1]])
    return np.where(out_of_view, carried, _hull(seen, carried + SHRINK * (seen - carried)))
