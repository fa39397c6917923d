"""Gets the pixels for a run's preview and report."""

from collections.abc import Iterator

from geodet.boxes import corners
from geodet.imagery.scene import Scene
from geodet.pipeline.detection import Detection
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.publish.whereabouts import Role
from geodet.report.canvas import Canvas, Patch
from geodet.report.reader import PATCH_CORNERS, read_patch, scene_area

# Thumbnails with this share of the model's resolution can stand in for close-ups.
SHARP_ENOUGH = 0.5


class Pictures:
    def __init__(self, plan: Plan, detection: Detection) -> None:
        self._parts = {part.scene.name: part for part in sorted(plan.scenes, key=_captured)}
        self._before = plan.before
        self._sharp_thumbnails = plan.thumbnail_scale >= SHARP_ENOUGH
        self._detection = detection

    def scenes(self, role: Role) -> dict[str, Scene]:
        return {part.scene.name: part.scene for part in (self._parts.values() if role == "after" else self._before)}

    def thumbnails(self) -> Iterator[Patch]:
        """The latest capture comes last, and so lies on top."""
        for part in self._parts.values():
            yield from self._thumbnails(part, part.numbers)

    def close_up(self, scene: str, canvas: Canvas) -> Patch | None:
        """The part of a scene that lies on the canvas; none if it cannot be read."""
        part = self._parts[scene]
        if not (self._sharp_thumbnails and _is_costly(part)):
            return read_patch(part.scene, canvas)
        area = scene_area(part.scene, canvas.bounds)
        nearest = min(part.numbers, key=lambda number: part.frame.grid.tile(number).outline.distance(area.centroid))
        return next(self._thumbnails(part, [nearest]), None)

    def _thumbnails(self, part: ScenePlan, numbers: list[int]) -> Iterator[Patch]:
        """The workers made these as they went."""
        for number, thumbnail in self._detection.thumbnails(part, numbers):
            window = part.frame.window(part.frame.grid.tile(number))
            yield Patch(thumbnail, part.frame.lonlat(corners(window)[PATCH_CORNERS]))


def _captured(part: ScenePlan) -> float:
    return part.scene.datetime.timestamp() if part.scene.datetime else 0


def _is_costly(part: ScenePlan) -> bool:
    """On a fine striped file, a dozen close-ups would decode much of it a second time."""
    storage = part.scene.storage
    is_striped = storage.block[1] >= part.scene.width
    return storage.sequential or (is_striped and part.frame.grid.x.shrink > 1)
