"""Finds the imagery of an event's runs again, where it is still to be had."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from geodet.errors import GeodetError
from geodet.event.event import Event
from geodet.hrefs import is_remote
from geodet.imagery.check import describe
from geodet.imagery.parts import files_of
from geodet.imagery.scene import Scene
from geodet.publish.alignment import ALIGNMENT, Alignment, read_alignment
from geodet.publish.reopen import how_to_open
from geodet.publish.whereabouts import Role, trusted_imagery
from geodet.report.canvas import Canvas, Patch
from geodet.report.close_ups import Shot, shifted
from geodet.report.reader import MOST_BACKDROP_SCENES, Reader

_MAP_MEGAPIXELS = 150
_CLOSE_UP_MEGAPIXELS = 600
"""Some seconds of decoding, which only a large JPEG or a striped file comes near."""
_MOST_REMOTE_FAILURES = 2
"""With no network, each costs all its retries."""
_MOST_GUESSES = 8


class Archive:
    def __init__(self, event: Event) -> None:
        self._event = event
        self._trusted = cache(partial(trusted_imagery, event.out))
        self._for_maps = Reader(_MAP_MEGAPIXELS)
        self._for_close_ups = Reader(_CLOSE_UP_MEGAPIXELS)
        self._remote_failures = 0
        self._hrefs = cache(self._find)
        self._scene = cache(self._open)

    @property
    def runs(self) -> list[str]:
        """Those that have any after imagery."""
        return [run_id for run_id in self._event.runs if self._hrefs(run_id, "after")]

    def backdrop(self, canvas: Canvas, _is_inset: bool) -> Iterable[Patch]:
        assessed = self._event.coverage[self._event.coverage["status"] == "assessed"]
        near = assessed[canvas.meets(assessed.geometry.to_numpy())].sort_values("datetime", na_position="first")
        if len(near) > MOST_BACKDROP_SCENES:
            return ()
        scenes = [self._scene(run_id, "after", name) for run_id, name in near[["run_id", "scene"]].to_numpy()]
        return self._for_maps.backdrop(list(filter(None, scenes)), canvas) if all(scenes) else ()

    def shoot(self, building: pd.Series, canvas: Canvas) -> tuple[Shot | None, Shot | None]:
        run_id = building["run_id"]
        scene = self._scene(run_id, "after", building["scene"])
        if scene is None:
            return None, None
        alignment = read_alignment(self._event.runs[run_id].path, building["scene"], building["building_id"])
        after = self._for_close_ups.patch(scene, shifted(canvas, alignment.after))
        if after is None:
            return None, None
        return self._before(building, alignment, canvas), Shot(after, building["datetime"], alignment.after)

    def _before(self, building: pd.Series, alignment: Alignment, canvas: Canvas) -> Shot | None:
        """The scene that the run looked at, or else one that any run was given for this ground."""
        if alignment.before_scene:
            scene = self._scene(building["run_id"], "before", alignment.before_scene)
            patch = self._for_close_ups.patch(scene, shifted(canvas, alignment.before)) if scene else None
            return Shot(patch, alignment.before_datetime, alignment.before) if patch else None
        middle = shapely.Point(canvas.plane.lon, canvas.plane.lat)
        for run_id, name in self._guesses(building, canvas):
            scene = self._scene(run_id, "before", name)
            if scene and scene.footprint.intersects(middle) and (patch := self._for_close_ups.patch(scene, canvas)):
                return Shot(patch, scene.datetime)
        return None

    def _guesses(self, building: pd.Series, canvas: Canvas) -> list[tuple[str, str]]:
        """No run records where a before scene lies, but one is often named like the after scene of its ground."""
        coverage = self._event.coverage
        runs = coverage["run_id"][canvas.meets(coverage.geometry.to_numpy())].unique().tolist()
        if (self._event.runs[building["run_id"]].path / ALIGNMENT).is_file():
            runs = [run_id for run_id in runs if run_id != building["run_id"]]
        named = [(run_id, name) for run_id in runs for name in self._hrefs(run_id, "before")]
        likeness = [SequenceMatcher(None, name, building["scene"]).ratio() for _, name in named]
        return [named[position] for position in np.argsort(likeness)[::-1][:_MOST_GUESSES]]

    def _find(self, run_id: str, role: Role) -> dict[str, str]:
        hrefs = self._event.runs[run_id].imagery(role) if run_id in self._event.runs else {}
        return {name: href for name, href in hrefs.items() if is_remote(href) or _exists(href)}

    def _open(self, run_id: str, role: Role, name: str) -> Scene | None:
        href = self._hrefs(run_id, role).get(name)
        if href is None or (is_remote(href) and self._remote_failures >= _MOST_REMOTE_FAILURES):
            return None
        untrusted = href not in self._trusted(run_id)
        try:
            scene = describe(*how_to_open(self._event.runs[run_id], role, name, href, untrusted))
        except GeodetError:
            self._remote_failures += is_remote(href)
            return None
        return scene if role == "before" or self._is_as_assessed(run_id, name, scene) else None

    def _is_as_assessed(self, run_id: str, name: str, scene: Scene) -> bool:
        """A later flight may have been saved over the file."""
        coverage = self._event.coverage
        ids = coverage["scene_id"][(coverage["run_id"] == run_id) & (coverage["scene"] == name)].dropna()
        return bool(ids.empty or (ids == scene.scene_id).any())


def _exists(href: str) -> bool:
    try:
        return Path(files_of(href)[0]).exists()
    except (OSError, GeodetError):
        return False
