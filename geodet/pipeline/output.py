"""Hands a run's results to the publisher. It imports pandas, so it is loaded once the workers are busy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.detect.scenes import Detections
from geodet.detect.seams import SIGHTING, checksum
from geodet.errors import InputError
from geodet.lonlat import DECIMALS, metres_per_degree
from geodet.pipeline.assemble import PIECE_BOXES, Assembler
from geodet.pipeline.checkpoint import Checkpoint
from geodet.pipeline.dispatch import Dispatcher
from geodet.pipeline.pictures import imagery
from geodet.pipeline.plan import Plan
from geodet.publish.record import Omission, Run, Source
from geodet.publish.run import write_detections, write_results
from geodet.vectors.overlays import Overlays
from geodet.vectors.read import LONLAT


class Output:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._folder, self._assembler = plan, folder, Assembler(plan)
        self._names = np.array([part.scene.name for part in plan.scenes], object)
        self._captured = pd.to_datetime([part.scene.datetime for part in plan.scenes], utc=True)

    @property
    def failures(self) -> list[InputError]:
        return self._plan.delivery.failed + self._assembler.failures

    def write_detections(self, dispatcher: Dispatcher) -> None:
        write_detections(self._folder, self._tables(self._assembler.detections(dispatcher.results)))

    def write_results(self, run_id: str, device: str, checkpoint: Checkpoint) -> None:
        plan, settings = self._plan, self._plan.settings
        corrections = {
            "crs": settings.crs,
            "bands": settings.bands and ",".join(map(str, settings.bands)),
            "datetime": settings.datetime and self._captured[0].isoformat(),
        }
        run = Run(
            run_id,
            settings.collection,
            plan.model.card,
            [
                Source(scene.name, scene.location, scene.datetime, scene.licence, _code(scene.crs))
                for scene in plan.delivery.scenes
            ],
            GeoDataFrame(self._assembler.coverage, columns=["scene", "status", "geometry"], crs=LONLAT),
            skipped=[Omission(error.where, error.cause) for error in plan.delivery.skipped],
            failed=[Omission(error.where, error.cause) for error in self.failures],
            corrections={name: str(value) for name, value in corrections.items() if value},
            settings=settings.model_dump(include={"min_score", "overlap_m", "allow_coarse"}) | {"device": device},
        )
        overlays = replace(plan.overlays or Overlays(), weak=self._tables(self._weak(checkpoint)))
        write_results(self._folder, run, imagery(plan, checkpoint), overlays)

    def _weak(self, checkpoint: Checkpoint) -> Iterator[Detections]:
        for index, part in enumerate(self._plan.scenes):
            for task in part.tasks:
                seen = [tile.seen for tile in checkpoint.load(part.scene, task.numbers)]
                yield self._assembler.weak(index, np.concatenate([np.empty(0, SIGHTING), *seen]))

    def _tables(self, pieces: Iterable[Detections]) -> Iterator[GeoDataFrame]:
        """A table costs milliseconds however small it is, so small pieces are gathered first."""
        held, rows = [], 0
        for piece in pieces:
            held.append(piece)
            rows += len(piece)
            if rows >= PIECE_BOXES:
                yield self._table(np.concatenate(held))
                held, rows = [], 0
        if rows:
            yield self._table(np.concatenate(held))

    def _table(self, found: Detections) -> GeoDataFrame:
        card, shapes = self._plan.model.card, shapely.polygons(found["corners"])
        columns = {
            "id": _ids(found),
            "class": np.array(card.classes, object)[found["label"]],
            "score": found["score"],
            "area_m2": shapely.area(shapes) * metres_per_degree(found["corners"][:, 0, 1]).prod(axis=1),
            "scene": self._names[found["scene"]],
            "datetime": self._captured[found["scene"]],
            "model": card.name,
        }
        return GeoDataFrame(columns, geometry=shapes, crs=LONLAT)


def _ids(found: Detections) -> list[str]:
    """An id follows from the place and the class alone, so it is the same wherever and however the run is made."""
    place = (found["corners"].reshape(-1, 8) % 360 * 10**DECIMALS).round()
    return [f"{number:016x}" for number in checksum(*place.T, found["label"]).tolist()]


def _code(crs: str) -> str | None:
    return crs if crs.partition(":")[2].isdigit() else None
