"""Finds and opens the imagery of runs. Only a file that the catalog's owner named may lead the server to another."""

import threading
from dataclasses import dataclass

from cachetools import TTLCache, cached

from geodet.errors import InputError
from geodet.imagery.check import describe
from geodet.imagery.scene import Scene, SceneOptions, Source
from geodet.lonlat import Bounds
from geodet.publish.folder import RunFolder
from geodet.publish.reopen import how_to_open
from geodet.publish.whereabouts import Role, trusted_imagery
from geodet.service.map.visits import Visits

SCENE_SECONDS = 600  # How long a file's header is remembered.
WHEREABOUTS_SECONDS = 10
MAX_TILE_SCENES = 200  # A tile that would open more files than a flight has shows no imagery.
SPECK = 1 / 128  # Of a tile's width: a narrower scene is not worth opening.


@dataclass(frozen=True)
class RunScene:
    run: RunFolder
    name: str
    scene: Scene


def run_scene(run: RunFolder, role: Role, name: str) -> Scene:
    href = _hrefs(run, role).get(name)
    if href is None:
        cause = "does not know where its imagery is"
        raise InputError(f"run {run.path.name}", cause, "Copy `.geodet/imagery` along with the catalog")
    return _described(*how_to_open(run, role, name, href, untrusted=href not in _trusted(run)))


def scenes_in(visits: Visits, role: Role, bounds: Bounds) -> list[RunScene]:
    """The scenes that meet the bounds, each once and the latest first. If none can be opened, the error says why."""
    near = visits.meeting(bounds)
    if role == "after":
        named = [(visit.run, visit.name) for visit in near.visits]
    else:
        named = [(run, name) for run in near.runs for name in _hrefs(run, role)]
    found: dict[str, RunScene] = {}
    errors = []
    for run, name in named:
        try:
            scene = run_scene(run, role, name)
        except InputError as error:
            errors.append(error)
            continue
        if _meets(scene, bounds):
            found.setdefault(scene.href, RunScene(run, name, scene))
    if errors and not found:
        raise errors[0]
    return list(found.values())


def scenes_of_tile(visits: Visits, role: Role, bounds: Bounds) -> list[Scene]:
    west, _, east, _ = bounds
    shown = visits.meeting(bounds).wider_than((east - west) * SPECK)
    if len(shown.visits) > MAX_TILE_SCENES:
        return []
    return [each.scene for each in scenes_in(shown, role, bounds)]


def _meets(scene: Scene, bounds: Bounds) -> bool:
    """A scene across 180 degrees has longitudes that run on past it."""
    west, south, east, north = bounds
    scene_west, scene_south, scene_east, scene_north = scene.footprint.bounds
    meets_in_longitude = any(west + turn <= scene_east and east + turn >= scene_west for turn in (-360, 0, 360))
    return meets_in_longitude and south <= scene_north and north >= scene_south


@cached(TTLCache(4096, WHEREABOUTS_SECONDS), lock=threading.Lock())
def _hrefs(run: RunFolder, role: Role) -> dict[str, str]:
    return run.imagery(role)


@cached(TTLCache(4096, WHEREABOUTS_SECONDS), lock=threading.Lock())
def _trusted(run: RunFolder) -> set[str]:
    return trusted_imagery(run.path.parent.parent, run.path.name)


@cached(TTLCache(4096, SCENE_SECONDS), lock=threading.Lock())
def _described(source: Source, options: SceneOptions) -> Scene:
    return describe(source, options)
