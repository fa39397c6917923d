"""What the map needs of one run, read from its folder once and kept for the tiles that follow."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely
from cachetools import LRUCache, cached

from geodet.errors import InputError, NotFoundError
from geodet.imagery.scene import SceneOptions, Source, parse_bands
from geodet.index.refresh import DAMAGE
from geodet.publish.folder import ITEM, RunFolder
from geodet.service.map.vector_tiles import MAX_LATITUDE, VectorTiles

CACHED_BUILDINGS = 2_000_000  # Some hundreds of megabytes.
CACHED_RUNS = 32
MAX_TILE_SCENES = 200  # A tile that would open more files than a flight has shows no imagery.


@dataclass(frozen=True)
class MappedRun:
    run: RunFolder
    buildings: VectorTiles
    assessed: shapely.Geometry
    failed: shapely.Geometry
    sources: list[Source]
    """The imagery, latest capture first."""
    outlines: shapely.STRtree
    """The ground of each of `sources`."""

    def description(self) -> dict[str, Any]:
        world = shapely.box(-180, -MAX_LATITUDE, 180, MAX_LATITUDE)
        parts = {"assessed": self.assessed, "not_assessed": world - self.assessed, "failed": self.failed}
        features = [
            {"type": "Feature", "properties": {"status": status}, "geometry": json.loads(shapely.to_geojson(shape))}
            for status, shape in parts.items()
            if not shape.is_empty
        ]
        return {
            "classes": [self._described(name) for name in self.buildings.classes.by_severity],
            "coverage": {"type": "FeatureCollection", "features": features},
        }

    def _described(self, name: str) -> dict[str, Any]:
        classes = self.buildings.classes
        return {
            "name": name,
            "colour": classes.colours[name],
            "rank": classes.rank(name),
            "may_be_damage": classes.may_be_damage(name),
            "scores": self.buildings.histogram("buildings", name),
            "unmatched_scores": self.buildings.histogram("unmatched", name),
        }

    def scenes_in(self, bounds: tuple[float, float, float, float]) -> list[Source]:
        if not self.sources:
            cause = "does not know where its imagery is"
            raise InputError(f"run {self.run.path.name}", cause, "Copy `.geodet/imagery` along with the catalog")
        found = self.outlines.query(shapely.box(*bounds), "intersects")
        return [self.sources[index] for index in sorted(found)] if len(found) <= MAX_TILE_SCENES else []

    @property
    def options(self) -> SceneOptions:
        """The run's own corrections. Whoever made the run, no file may lead the server to another."""
        corrections = self.run.item["properties"]["geodet:corrections"]
        bands = parse_bands(corrections["bands"]) if "bands" in corrections else None
        return SceneOptions(crs=corrections.get("crs"), bands=bands, untrusted=True)


def mapped_run(out: Path, collection: str, run_id: str) -> MappedRun:
    name = f"run {collection}/{run_id}"
    folder = out / collection / run_id
    try:
        if not any(part.startswith(".") or Path(part).name != part for part in (collection, run_id)):
            return _load(folder, (folder / ITEM).stat().st_mtime_ns)
    except OSError:
        pass
    except DAMAGE:  # The index names the cause.
        raise InputError(name, "is damaged", "Delete its folder, and repeat the run") from None
    raise NotFoundError(name, "does not exist", "List the runs at /stac/search")


def _weight(run: MappedRun) -> int:
    return min(max(len(run.buildings), CACHED_BUILDINGS // CACHED_RUNS), CACHED_BUILDINGS)


@cached(LRUCache(CACHED_BUILDINGS, _weight), condition=threading.Condition())
def _load(folder: Path, version: int) -> MappedRun:
    """A partial run is replaced when it is completed, so `version` is part of the key."""
    run = RunFolder(folder)
    if run.item["properties"]["geodet:view"] != "overhead":
        raise NotFoundError(f"run {folder.name}", "is a survey, and has no map", "Read its survey.json")
    coverage = run.layer("coverage").read()
    coverage.geometry = coverage.make_valid()
    assessed, failed = (coverage[coverage["status"] == status].union_all() for status in ("assessed", "failed"))
    hrefs = run.imagery()
    bands = run.bands()
    sources = [Source(href, bands=bands.get(name)) for name, href in hrefs.items()]
    outlines = coverage.dissolve("scene").reindex(hrefs)
    return MappedRun(run, VectorTiles(run), assessed, failed, sources, shapely.STRtree(outlines.geometry))
