"""Detects damage in one photo: a look at the whole, and for a large photo a close look at each tile."""

import math

import cv2
import numpy as np

from geodet.boxes import Boxes, Pixels, area, intersection
from geodet.detect.tiles import merge_tiles
from geodet.inference.detector import Detector

TILED_ABOVE = 2.5  # Input sizes. A smaller photo loses little in the whole look.
CLOSE_SIDE = 4  # Input sizes along the long side of the picture that is cut into tiles.
OVERLAP = 1 / 8
WHOLE_ONLY = ("debris", "collapse")  # These need their surroundings: a tile of gravel or of a roof looks the same.
# Each tile is another chance of a false alarm, so a close box's odds are divided by the looks that the tiles are worth.
# With 3, the tiles of enlarged intact houses from the validation set raise no more alarms than their whole looks.
TILES_PER_LOOK = 3
PART_OF = 0.5  # A close box with this share inside a box of the whole look is a detail of it.


def detect_photo(detector: Detector, pixels: Pixels, min_score: float | None = None) -> Boxes:
    """Boxes in the photo's pixels, best first. `min_score` replaces the card's thresholds."""
    whole = detect_whole(detector, pixels, min_score)
    if max(pixels.shape[:2]) <= TILED_ABOVE * detector.card.input_size:
        return whole
    close = _detect_close(detector, pixels, min_score)
    default = detector.thresholds
    close = close[close.score >= (default[close.label] if min_score is None else min_score)]
    inside = intersection(close.xyxy[:, None], whole.xyxy) > PART_OF * area(close.xyxy)[:, None]
    trusted = whole.score >= np.minimum(close.score[:, None], default[whole.label])
    is_detail = (inside & trusted & (close.label[:, None] == whole.label)).any(axis=1)
    boxes = Boxes.join([whole, close[~is_detail]])
    return boxes[np.argsort(-boxes.score, kind="stable")]


def detect_whole(detector: Detector, pixels: Pixels, min_score: float | None = None) -> Boxes:
    """One look at the picture, scaled as in training."""
    scaled = resized(pixels, detector.card.input_size)
    return _rescaled(detector.detect([scaled], min_score)[0], scaled, pixels)


def resized(pixels: Pixels, long_side: int) -> Pixels:
    scale = long_side / max(pixels.shape[:2])
    size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR))


def _detect_close(detector: Detector, pixels: Pixels, min_score: float | None) -> Boxes:
    card = detector.card
    size = card.input_size
    picture = resized(pixels, min(CLOSE_SIDE * size, max(pixels.shape[:2])))
    rows, columns = (_spans(side, size) for side in picture.shape[:2])
    windows = [(left, top, right, bottom) for top, bottom in rows for left, right in columns]
    found = detector.detect([picture[top:bottom, left:right] for left, top, right, bottom in windows], min_score)
    by_class = []
    for label, name in enumerate(card.classes):
        if name not in WHOLE_ONLY:
            of_class = [part[part.label == label] for part in found]
            by_class.append(merge_tiles(zip(of_class, windows, strict=True)))
    boxes = Boxes.join(by_class)
    looks = max(len(windows) / TILES_PER_LOOK, 1)
    score = boxes.score / (boxes.score + (1 - boxes.score) * looks)
    return _rescaled(Boxes(boxes.xyxy, score, boxes.label), picture, pixels)


def _spans(side: int, size: int) -> list[tuple[int, int]]:
    """Evenly spaced tiles of one size, since each new shape costs the runtime time."""
    spare = max(side - size, 0)
    starts = np.linspace(0, spare, math.ceil(spare / (size * (1 - OVERLAP))) + 1).round().astype(int)
    return [(start, min(start + size, side)) for start in starts.tolist()]


def _rescaled(boxes: Boxes, seen: Pixels, original: Pixels) -> Boxes:
    scale = np.divide(original.shape[1::-1], seen.shape[1::-1])
    return Boxes(boxes.xyxy * np.tile(scale, 2), boxes.score, boxes.label)
