"""Opens all the inputs of a run, and sorts them into scenes, files that can be skipped, and failures.

A file is skipped only if no ground is lost with it. Any other that cannot be used is a failure.
"""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import shapely

from geodet.cores import cpu_cores
from geodet.errors import InputError
from geodet.imagery import remote
from geodet.imagery.check import describe, is_coarse, too_coarse
from geodet.imagery.colour import NotImageryError
from geodet.imagery.grid import near
from geodet.imagery.hrefs import file_name, is_remote, is_sidecar, redact, suffix
from geodet.imagery.inputs import find_sources
from geodet.imagery.placement import UnreferencedError
from geodet.imagery.scene import Scene, SceneOptions, Source

MOSAIC_RATIO = 2
"""An overview mosaic is at least this much coarser than the files that it shows."""
_THUMBNAIL = re.compile(r"thumb|preview|browse|quicklook|logo", re.IGNORECASE)
_COMPANION = re.compile(r"(?<=[-_])(pan|ms)(?=\.tiff?$)")
"""Maxar's `<id>-pan.tif` and `<id>-ms.tif` are the bands that `<id>-visual.tif` was made from."""


@dataclass
class Delivery:
    scenes: list[Scene] = field(default_factory=list)
    skipped: list[InputError] = field(default_factory=list)
    failed: list[InputError] = field(default_factory=list)

    def require_scenes(self) -> None:
        """Raise the one error that best says why there is nothing to run."""
        if self.scenes:
            return
        first, *others = self.failed + self.skipped or [InputError("inputs", "none were given", "Name some imagery")]
        more = f". {len(others)} more cannot be used either: `geodet inspect` lists them" if others else ""
        raise InputError(first.where, first.cause, first.fix + more)


def open_delivery(inputs: Sequence[str], options: SceneOptions, aoi: shapely.Geometry | None = None) -> Delivery:
    """`aoi` is in longitude and latitude. Scenes come in the order of their locations, each with its own name."""
    delivery = Delivery()
    found = find_sources(inputs, options.untrusted)
    sources = []
    for entry in found:
        if isinstance(entry, InputError):
            (delivery.skipped if isinstance(entry, NotImageryError) else delivery.failed).append(entry)
        elif outside := _outside(redact(entry.href), entry.footprint, aoi):  # By its STAC Item, without opening it.
            delivery.skipped.append(outside)
        else:
            sources.append(entry)
    opened = _describe_all(sources, options)
    scenes = [result for result in opened if isinstance(result, Scene)]
    locations = [result.location if isinstance(result, Scene) else result.where for result in opened]
    doubles = _doubles(scenes) | _companions(locations, scenes)
    finer = [scene for scene in scenes if not is_coarse(scene)]
    centres = shapely.STRtree(shapely.centroid([scene.footprint for scene in finer]))
    for source, where, result in zip(sources, locations, opened, strict=True):
        if reason := doubles.get(where):
            delivery.skipped.append(InputError(where, reason, "Nothing is lost"))
        elif isinstance(result, InputError):
            (delivery.skipped if _shows_no_ground(source, result, len(sources)) else delivery.failed).append(result)
        elif outside := _outside(where, result.footprint, aoi):
            delivery.skipped.append(outside)
        elif (source.listed or not options.allow_coarse) and _is_overview(result, finer, centres):
            cause = f"is a coarse overview ({max(result.metres):.2f} m) of ground that finer files show"
            delivery.skipped.append(InputError(where, cause, "To use it, name it and add --allow-coarse"))
        elif is_coarse(result) and not options.allow_coarse:
            delivery.failed.append(too_coarse(result))
        else:
            delivery.scenes.append(result)
    delivery.scenes = _name_apart(sorted(delivery.scenes, key=lambda scene: scene.location))
    return delivery


def _describe_all(sources: list[Source], options: SceneOptions) -> list[Scene | InputError]:
    def attempt(source: Source) -> Scene | InputError:
        try:
            return describe(source, options)
        except InputError as error:
            return error.with_traceback(None)

    threads = remote.THREADS if any(is_remote(source.href) for source in sources) else cpu_cores()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(attempt, sources))


def _shows_no_ground(source: Source, error: InputError, sources: int) -> bool:
    if isinstance(error, UnreferencedError):
        return source.listed and bool(_THUMBNAIL.search(file_name(source.href)))
    return isinstance(error, NotImageryError) and sources > 1


def _outside(where: str, footprint: shapely.Geometry | None, aoi: shapely.Geometry | None) -> InputError | None:
    if aoi is None or footprint is None or near(aoi, footprint).area:
        return None
    here, there = (f"{point.y:.3f}, {point.x:.3f}" for point in (footprint.centroid, aoi.centroid))
    fix = f"It is at {here} and the area at {there} (latitude, longitude): check --aoi and its CRS"
    return InputError(where, "lies outside the area of interest", fix)


def _is_overview(scene: Scene, finer: list[Scene], centres: shapely.STRtree) -> bool:
    inside = centres.query(scene.footprint, "contains") if is_coarse(scene) else []
    return any(max(finer[index].metres) * MOSAIC_RATIO <= max(scene.metres) for index in inside)


def _doubles(scenes: list[Scene]) -> dict[str, str]:
    """Why each VRT, or else its sources, would show ground twice. Sources are preferred, since they carry dates."""
    usable = {scene.location for scene in scenes}
    reasons = {}
    for mosaic in scenes:
        if suffix(mosaic.href) == ".vrt":
            parts = {file for file in mosaic.storage.files if not is_sidecar(file)}
            if parts and parts <= usable:
                reasons[mosaic.location] = "is a VRT of files that are read themselves"
            else:
                reasons |= dict.fromkeys(parts, f"is read through {mosaic.name}")
    return reasons


def _companions(locations: list[str], scenes: list[Scene]) -> dict[str, str]:
    usable = {scene.location for scene in scenes}
    return {
        where: f"is the same capture as {file_name(visual)}"
        for where in locations
        if (visual := _COMPANION.sub("visual", where)) != where and visual in usable
    }


def _name_apart(scenes: list[Scene]) -> list[Scene]:
    """Files of one name, as Maxar's are, get enough of their folders to tell them apart."""
    names = [scene.name for scene in scenes]
    paths = [PurePath(scene.location).parts for scene in scenes]
    for depth in range(2, max(map(len, paths), default=0) + 1):
        counts = Counter(names)
        names = ["/".join(path[-depth:]) if counts[name] > 1 else name for name, path in zip(names, paths, strict=True)]
    counts = Counter(names)  # URLs that differ only in their query.
    names = [f"{name}#{number}" if counts[name] > 1 else name for number, name in enumerate(names, 1)]
    return [
        scene if scene.name == name else replace(scene, name=name) for scene, name in zip(scenes, names, strict=True)
    ]
