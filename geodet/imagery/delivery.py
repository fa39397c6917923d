"""Opens all the inputs of a run, and sorts them into scenes, files that can be skipped, and failures.

A file is skipped only if no ground is lost with it. Any other that cannot be used is a failure.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import shapely

from geodet.cores import cpu_cores
from geodet.errors import InputError
from geodet.fetch import files, network
from geodet.hrefs import file_name, is_remote, redact
from geodet.imagery import doubles
from geodet.imagery.bands import NotImageryError
from geodet.imagery.byproducts import THUMBNAIL, skipped_together
from geodet.imagery.check import describe, is_coarse, too_coarse
from geodet.imagery.containers import pictures_in
from geodet.imagery.found import Found
from geodet.imagery.grid import near
from geodet.imagery.inputs import find_sources, no_imagery
from geodet.imagery.parts import files_of
from geodet.imagery.placement import UnreferencedError
from geodet.imagery.scene import Scene, SceneOptions
from geodet.imagery.tones import KnownTones


@dataclass
class Delivery:
    scenes: list[Scene] = field(default_factory=list)
    skipped: list[InputError] = field(default_factory=list)
    failed: list[InputError] = field(default_factory=list)

    def require_scenes(self) -> None:
        """Raise the one error that best says why there is nothing to run."""
        if self.scenes:
            return
        errors = self.failed + self.skipped
        if not errors:
            raise InputError("inputs", "none were given", "Name some imagery")
        first, *others = errors
        more = f". {len(others)} more cannot be used either: `geodet inspect` lists them" if others else ""
        raise InputError(first.where, first.cause, first.fix + more)


@dataclass(frozen=True)
class _Opened:
    """One picture, and what came of opening it."""

    found: Found
    result: Scene | InputError

    @property
    def location(self) -> str:
        return self.result.location if isinstance(self.result, Scene) else self.result.where


def open_delivery(
    inputs: Sequence[str], options: SceneOptions, aoi: shapely.Geometry | None = None, known: KnownTones | None = None
) -> Delivery:
    """`aoi` is in longitude and latitude. Scenes come in the order of their locations, each with its own name."""
    delivery = Delivery()
    wanted = []
    for entry in find_sources(inputs, options.untrusted):
        if isinstance(entry, NotImageryError):
            delivery.skipped.append(entry)
        elif isinstance(entry, InputError):
            delivery.failed.append(entry)
        elif outside := _outside(redact(entry.href), entry.footprint, aoi):  # By its STAC Item, without opening it.
            delivery.skipped.append(outside)
        else:
            wanted.append(entry)
    opened = _open_all(wanted, options, known)
    delivery.failed += _inputs_with_only_vectors(wanted, opened)
    _sort(opened, options, aoi, delivery)
    delivery.scenes = _name_apart(sorted(delivery.scenes, key=lambda scene: scene.location))
    return delivery


def _open_all(wanted: list[Found], options: SceneOptions, known: KnownTones | None) -> list[_Opened]:
    threads = network.THREADS if any(is_remote(found.href) for found in wanted) else cpu_cores()
    with ThreadPoolExecutor(threads) as pool:
        by_file = list(pool.map(lambda found: _open_file(found, options, known), wanted))
    by_href = {opened.found.href: opened for pictures in by_file for opened in pictures}  # A page may be named too.
    return list(by_href.values())


def _open_file(found: Found, options: SceneOptions, known: KnownTones | None) -> list[_Opened]:
    found = _within_reach(found)
    try:
        pictures = pictures_in(found, options.untrusted)
    except InputError as error:
        # Describing a file gives the plainer cause, such as that it is empty.
        plainer = None if is_remote(found.href) else _described(found, options, known)
        return [_Opened(found, plainer if isinstance(plainer, InputError) else error.with_traceback(None))]
    return [_Opened(picture, _described(picture, options, known)) for picture in pictures]


def _within_reach(found: Found) -> Found:
    """The first of a remote asset's addresses that answers."""
    if not found.alternates or not is_remote(found.href):
        return found
    for href in (found.href, *found.alternates):
        with suppress(InputError):
            if is_remote(href):
                files.version(files_of(href)[0])
            return replace(found, href=href)
    return found


def _described(found: Found, options: SceneOptions, known: KnownTones | None) -> Scene | InputError:
    if found.other_colours and not options.bands:
        cause = f"has the bands {', '.join(found.other_colours)}, where red, green and blue are needed"
        return InputError(redact(found.href), cause, "Give a true-colour image, or insist with --bands")
    try:
        scene = describe(found, options, known)
    except InputError as error:
        return error.with_traceback(None)
    return replace(scene, name=file_name(_first_location(scene)))


def _inputs_with_only_vectors(wanted: list[Found], opened: list[_Opened]) -> list[InputError]:
    """A folder's GeoPackages had to be opened to tell."""
    folders = {found.folder for found in wanted} - {each.found.folder for each in opened}
    return [no_imagery(folder) for folder in sorted(filter(None, folders))]


def _sort(opened: list[_Opened], options: SceneOptions, aoi: shapely.Geometry | None, delivery: Delivery) -> None:
    usable = [(each.found, each.result) for each in opened if isinstance(each.result, Scene)]
    scenes = [scene for _, scene in usable]
    not_needed = doubles.mosaics_or_their_sources(scenes)
    not_needed |= doubles.companions([each.location for each in opened], scenes)
    not_needed |= doubles.second_best_assets(usable)
    fine_scenes = doubles.FineScenes(scenes)
    byproducts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for each in opened:
        found = each.found
        result = each.result
        may_be_overview = found.listed or not options.allow_coarse
        kind = found.if_unplaced if isinstance(result, UnreferencedError) and found.listed else None
        if reason := not_needed.get(each.location):
            delivery.skipped.append(InputError(each.location, reason, "Nothing is lost"))
        elif kind and kind != THUMBNAIL:
            byproducts[found.folder or os.curdir][kind] += 1
        elif isinstance(result, InputError):
            shows_no_ground = kind == THUMBNAIL or (isinstance(result, NotImageryError) and len(opened) > 1)
            if shows_no_ground:
                delivery.skipped.append(result)
            else:
                delivery.failed.append(result)
        elif outside := _outside(result.location, result.footprint, aoi):
            delivery.skipped.append(outside)
        elif may_be_overview and fine_scenes.have_for_overview(result):
            cause = f"is a coarse overview ({max(result.metres):.2f} m) of ground that finer files show"
            delivery.skipped.append(InputError(result.location, cause, "To use it, name it and add --allow-coarse"))
        elif is_coarse(result) and not options.allow_coarse:
            delivery.failed.append(too_coarse(result))
        else:
            delivery.scenes.append(result)
    for folder, kinds in byproducts.items():
        delivery.skipped += [skipped_together(folder, kind, count) for kind, count in kinds.items()]


def _outside(where: str, footprint: shapely.Geometry | None, aoi: shapely.Geometry | None) -> InputError | None:
    if aoi is None or footprint is None or near(aoi, footprint).area:
        return None
    here = _latitude_and_longitude(footprint)
    there = _latitude_and_longitude(aoi)
    fix = f"It is at {here} and the area at {there} (latitude, longitude): check --aoi and its CRS"
    return InputError(where, "lies outside the area of interest", fix)


def _latitude_and_longitude(shape: shapely.Geometry) -> str:
    return f"{shape.centroid.y:.3f}, {shape.centroid.x:.3f}"


def _name_apart(scenes: list[Scene]) -> list[Scene]:
    """Files of one name, as Maxar's are, get enough of their folders to tell them apart."""
    names = [scene.name for scene in scenes]
    paths = [PurePath(_first_location(scene)).parts for scene in scenes]
    for depth in range(2, max(map(len, paths), default=0) + 1):
        counts = Counter(names)
        names = ["/".join(path[-depth:]) if counts[name] > 1 else name for name, path in zip(names, paths, strict=True)]
    counts = Counter(names)  # URLs that differ only in their query.
    names = [f"{name}#{number}" if counts[name] > 1 else name for number, name in enumerate(names, 1)]
    return [replace(scene, name=name) for scene, name in zip(scenes, names, strict=True)]


def _first_location(scene: Scene) -> str:
    bands = files_of(scene.href)
    return redact(bands[0]) if len(bands) > 1 else scene.location
