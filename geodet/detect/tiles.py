"""Merges the tiles of one image, in that image's pixels."""

from collections.abc import Iterable, Sequence

import numpy as np

from geodet.boxes import Boxes
from geodet.detect.seams import OUTWARD, SIGHTING, Sightings, merge_seams

# The ground that neighbouring tiles share, in metres. It holds most houses whole, and every metre costs time.
OVERLAP_M = 20.0
# A network ends the box of a cut building up to this many pixels short of the tile's edge.
EDGE_PX = 3


def sight(boxes: Boxes, window: Sequence[float], number: int) -> Sightings:
    """Move `boxes` from a tile's pixels to the image's. `window` is the tile's left, top, right and bottom there."""
    seen = np.empty(len(boxes), SIGHTING)
    seen["xyxy"] = boxes.xyxy + np.tile(window[:2], 2)
    seen["cut"] = (window - seen["xyxy"]) * OUTWARD <= EDGE_PX
    seen["score"] = boxes.score
    seen["label"] = boxes.label
    seen["seen_by"] = number
    return seen


def merge_tiles(tiles: Iterable[tuple[Boxes, Sequence[float]]]) -> Boxes:
    """One box per object, from each tile's boxes and window."""
    return merge_sighted(sight(boxes, window, number) for number, (boxes, window) in enumerate(tiles))


def merge_sighted(tiles: Iterable[Sightings]) -> Boxes:
    """One box per object, best first, out of what `sight` gave for each tile."""
    _, merged = merge_seams(np.concatenate([np.empty(0, SIGHTING), *tiles]), EDGE_PX)
    return Boxes(merged["xyxy"].copy(), merged["score"].copy(), merged["label"].astype(np.int64))
