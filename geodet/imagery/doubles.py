"""Finds the files of a delivery whose ground another file shows as well or better."""

import re
from collections import defaultdict
from collections.abc import Sequence

import shapely

from geodet.hrefs import file_name, suffix
from geodet.imagery.check import is_coarse
from geodet.imagery.filenames import is_sidecar
from geodet.imagery.found import Found
from geodet.imagery.scene import Scene

MOSAIC_RATIO = 2
"""An overview mosaic is at least this much coarser than the files that it shows."""
_SAME_GROUND_SHARE = 0.98
_SAME_DETAIL_RATIO = 1.5
_COMPANION = re.compile(r"(?<=[-_])(pan|ms)(?=\.tiff?$)")
"""Maxar's `<id>-pan.tif` and `<id>-ms.tif` are the bands that `<id>-visual.tif` was made from."""

Reasons = dict[str, str]
"""Why a file is not needed, by its location."""


def mosaics_or_their_sources(scenes: Sequence[Scene]) -> Reasons:
    """A VRT and its sources show the same ground. Sources are preferred, since they carry dates."""
    usable = {scene.location for scene in scenes}
    reasons = {}
    for mosaic in scenes:
        if suffix(mosaic.href) != ".vrt":
            continue
        sources = {file for file in mosaic.storage.files if not is_sidecar(file)}
        if sources and sources <= usable:
            reasons[mosaic.location] = "is a VRT of files that are read themselves"
        else:
            reasons |= dict.fromkeys(sources, f"is read through {mosaic.name}")
    return reasons


def companions(locations: Sequence[str], scenes: Sequence[Scene]) -> Reasons:
    usable = {scene.location for scene in scenes}
    reasons = {}
    for location in locations:
        visual = _COMPANION.sub("visual", location)
        if visual != location and visual in usable:
            reasons[location] = f"is the same capture as {file_name(visual)}"
    return reasons


def second_best_assets(assets: Sequence[tuple[Found, Scene]]) -> Reasons:
    """Those whose Item has better assets of the same ground, time and detail."""
    best_of_item = defaultdict(list)
    for found, scene in assets:
        if not found.is_second_best and not is_coarse(scene):
            best_of_item[found.item].append(scene)
    reasons = {}
    for found, scene in assets:
        if not found.is_second_best:
            continue
        better = [other for other in best_of_item[found.item] if _is_as_good(other, scene)]
        shown = shapely.union_all([other.footprint for other in better]).intersection(scene.footprint)
        is_same_file = any(other.location == scene.location for other in better)
        if shown.area >= _SAME_GROUND_SHARE * scene.footprint.area and not is_same_file:
            reasons[scene.location] = f"is the same capture as {better[0].name}"
    return reasons


def _is_as_good(scene: Scene, other: Scene) -> bool:
    return scene.datetime == other.datetime and max(scene.metres) <= _SAME_DETAIL_RATIO * max(other.metres)


class FineScenes:
    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._scenes = [scene for scene in scenes if not is_coarse(scene)]
        self._centres = shapely.STRtree(shapely.centroid([scene.footprint for scene in self._scenes]))

    def have_for_overview(self, scene: Scene) -> bool:
        """Whether `scene` is a coarse mosaic that lies over some of these."""
        if not is_coarse(scene):
            return False
        beneath = [self._scenes[index] for index in self._centres.query(scene.footprint, "contains")]
        return any(max(fine.metres) * MOSAIC_RATIO <= max(scene.metres) for fine in beneath)
