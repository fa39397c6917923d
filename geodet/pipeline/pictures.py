"""The pixels for a run's preview and report."""

from collections.abc import Iterator

import numpy as np
import shapely

from geodet.boxes import corners
from geodet.detect.frame import unwrap
from geodet.errors import InputError
from geodet.imagery.placement import to_lonlat
from geodet.imagery.read import read_view
from geodet.imagery.scene import Scene
from geodet.lonlat import Bounds
from geodet.pipeline.checkpoint import Checkpoint
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.publish.record import Imagery, Patch

CHIP_PX = 192
# Thumbnails with this share of the model's resolution can stand in for chips.
SHARP_ENOUGH = 0.5
# Of a box's four corners: top left, top right and bottom left.
PATCH_CORNERS = [0, 1, 3]


def imagery(plan: Plan, checkpoint: Checkpoint) -> Imagery:
    parts = {part.scene.name: part for part in plan.scenes}

    def chip(name: str, bounds: Bounds) -> Patch | None:
        part, storage = parts[name], parts[name].scene.storage
        lonlat = unwrap(corners(np.array([bounds]))[0], part.footprint.centroid.x)
        x, y = to_lonlat(part.scene.crs).transform(lonlat[:, 0], lonlat[:, 1], direction="INVERSE")
        area = shapely.box(x.min(), y.min(), x.max(), y.max())
        # On a fine striped file, a dozen chips would decode much of it a second time.
        costly = storage.sequential or (storage.block[1] >= part.scene.width and part.frame.grid.x.shrink > 1)
        if not costly or plan.thumbnail_scale < SHARP_ENOUGH:
            return _read_chip(part.scene, area.bounds)
        nearest = min(part.numbers, key=lambda number: part.frame.grid.tile(number).outline.distance(area.centroid))
        return next(_thumbnails(part, [nearest], checkpoint), None)

    # The latest capture comes last, and so lies on top.
    by_age = sorted(plan.scenes, key=lambda part: part.scene.datetime.timestamp() if part.scene.datetime else 0)
    return Imagery((patch for part in by_age for patch in _thumbnails(part, part.numbers, checkpoint)), chip)


def _thumbnails(part: ScenePlan, numbers: list[int], checkpoint: Checkpoint) -> Iterator[Patch]:
    """The workers made these as they went."""
    for tile in checkpoint.load(part.scene, numbers):
        if tile.thumbnail.size:
            window = part.frame.window(part.frame.grid.tile(tile.number))
            yield Patch(tile.thumbnail, part.frame.lonlat(corners(window[None])[0, PATCH_CORNERS]))


def _read_chip(scene: Scene, bounds: Bounds) -> Patch | None:
    try:
        pixels, transform = read_view(scene, bounds, CHIP_PX)
    except InputError:  # Perhaps only the workers can reach it.
        return None
    edges = corners(np.array([[0, 0, *pixels.shape[1::-1]]]))[0, PATCH_CORNERS]
    return Patch(pixels, np.column_stack(to_lonlat(scene.crs).transform(*transform @ tuple(edges.T))))
