"""Gets the pixels for a run's preview and report."""

from collections.abc import Iterator

import numpy as np
import shapely

from geodet.boxes import corners
from geodet.errors import InputError
from geodet.imagery.placement import to_lonlat
from geodet.imagery.read import read_picture
from geodet.imagery.scene import Scene
from geodet.lonlat import Bounds, near_meridian
from geodet.pipeline.detection import Detection
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.report.canvas import Patch
from geodet.report.sizes import CLOSE_UP_PX

# Thumbnails with this share of the model's resolution can stand in for close-ups.
SHARP_ENOUGH = 0.5
# Of a box's four corners: top left, top right and bottom left.
PATCH_CORNERS = [0, 1, 3]


class Pictures:
    def __init__(self, plan: Plan, detection: Detection) -> None:
        self._parts = {part.scene.name: part for part in plan.scenes}
        self._sharp_thumbnails = plan.thumbnail_scale >= SHARP_ENOUGH
        self._detection = detection

    def thumbnails(self) -> Iterator[Patch]:
        """The latest capture comes last, and so lies on top."""

        def captured(part: ScenePlan) -> float:
            return part.scene.datetime.timestamp() if part.scene.datetime else 0

        for part in sorted(self._parts.values(), key=captured):
            yield from self._thumbnails(part, part.numbers)

    def close_up(self, scene: str, bounds: Bounds) -> Patch | None:
        """The part of a scene that holds the lon/lat bounds; none if it cannot be read."""
        part = self._parts[scene]
        lonlat = near_meridian(corners(np.array(bounds)), part.frame.meridian)
        x, y = to_lonlat(part.scene.crs).transform(lonlat[:, 0], lonlat[:, 1], direction="INVERSE")
        area = shapely.box(x.min(), y.min(), x.max(), y.max())
        if not (self._sharp_thumbnails and _is_costly(part)):
            return _read(part.scene, area.bounds)
        nearest = min(part.numbers, key=lambda number: part.frame.grid.tile(number).outline.distance(area.centroid))
        return next(self._thumbnails(part, [nearest]), None)

    def _thumbnails(self, part: ScenePlan, numbers: list[int]) -> Iterator[Patch]:
        """The workers made these as they went."""
        for number, thumbnail in self._detection.thumbnails(part, numbers):
            window = part.frame.window(part.frame.grid.tile(number))
            yield Patch(thumbnail, part.frame.lonlat(corners(window)[PATCH_CORNERS]))


def _is_costly(part: ScenePlan) -> bool:
    """On a fine striped file, a dozen close-ups would decode much of it a second time."""
    storage = part.scene.storage
    is_striped = storage.block[1] >= part.scene.width
    return storage.sequential or (is_striped and part.frame.grid.x.shrink > 1)


def _read(scene: Scene, bounds: Bounds) -> Patch | None:
    try:
        picture = read_picture(scene, bounds, CLOSE_UP_PX)
    except InputError:  # Perhaps only the workers can reach it.
        return None
    height, width = picture.pixels.shape[:2]
    columns, rows = corners(np.array([0, 0, width, height]))[PATCH_CORNERS].T
    lon, lat = to_lonlat(scene.crs).transform(*picture.transform @ (columns, rows))
    return Patch(picture.pixels, np.column_stack([lon, lat]))
