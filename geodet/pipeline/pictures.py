"""The pixels for a run's preview and report."""

from collections.abc import Iterator

import numpy as np

from geodet.errors import InputError
from geodet.imagery.placement import to_lonlat
from geodet.imagery.read import read_view
from geodet.lonlat import Bounds
from geodet.merge.scenes import corners
from geodet.pipeline.checkpoint import Checkpoint
from geodet.pipeline.frame import Frame, unwrap
from geodet.pipeline.plan import Plan
from geodet.publish.record import Imagery, Patch

CHIP_PX = 192
# Of a box's four corners: top left, top right and bottom left.
PATCH_CORNERS = [0, 1, 3]


def imagery(plan: Plan, checkpoint: Checkpoint) -> Imagery:
    frames = {part.scene.name: part.frame for part in plan.scenes}
    return Imagery(_thumbnails(plan, checkpoint), lambda name, bounds: _chip(frames[name], bounds))


def _thumbnails(plan: Plan, checkpoint: Checkpoint) -> Iterator[Patch]:
    """The workers made these as they went. The latest capture comes last, and so lies on top."""
    for part in sorted(plan.scenes, key=lambda part: part.scene.datetime.timestamp() if part.scene.datetime else 0):
        for tile in checkpoint.load(part.scene, part.numbers):
            if tile.thumbnail.size:
                window = part.frame.window(part.frame.grid.tile(tile.number))
                yield Patch(tile.thumbnail, part.frame.lonlat(corners(window[None])[0, PATCH_CORNERS]))


def _chip(frame: Frame, bounds: Bounds) -> Patch | None:
    scene = frame.grid.scene
    lonlat = unwrap(corners(np.array([bounds]))[0], scene.footprint.centroid.x)
    x, y = to_lonlat(scene.crs).transform(lonlat[:, 0], lonlat[:, 1], direction="INVERSE")
    try:
        pixels, transform = read_view(scene, (x.min(), y.min(), x.max(), y.max()), CHIP_PX)
    except InputError:  # Perhaps only the workers can reach it.
        return None
    edges = corners(np.array([[0, 0, *pixels.shape[1::-1]]]))[0, PATCH_CORNERS]
    return Patch(pixels, np.column_stack(to_lonlat(scene.crs).transform(*transform @ tuple(edges.T))))
