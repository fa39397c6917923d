"""Writes the report and the preview of an overhead run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
from geopandas import GeoDataFrame

from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.detect.verdict import REASONS
from geodet.imagery.scene import Scene
from geodet.publish.alignment import read_alignment
from geodet.publish.fields import UNMATCHED
from geodet.publish.layer import Layer
from geodet.publish.record import Run
from geodet.publish.whereabouts import Role
from geodet.report.canvas import Canvas, Patch
from geodet.report.close_ups import Shot, close_ups, shifted
from geodet.report.page import write_report
from geodet.report.pictures import draw_sites, encode, preview
from geodet.report.placed import Placed
from geodet.report.places import POSITION, Ground
from geodet.report.ranking import blanked, rank_zones, unseen_zones
from geodet.report.reader import Reader
from geodet.report.view import View

_MEGAPIXELS = 20
"""What a run may decode a second time for its insets, and for its pictures from before: a tenth of a second each."""


class RunPictures(Protocol):
    def scenes(self, role: Role) -> Mapping[str, Scene]:
        """By name, the latest capture last."""

    def thumbnails(self) -> Iterable[Patch]: ...

    def close_up(self, scene: str, canvas: Canvas) -> Patch | None: ...


@dataclass(frozen=True)
class Findings:
    counts: Mapping[str, int]
    """Buildings by class, with `not_detected` and `not_assessed`."""
    found_in: Mapping[str, int]
    unmatched: Mapping[str, int] | None
    """None if no buildings were known beforehand."""
    km2: Mapping[str, float]
    zones: GeoDataFrame
    gridded: bool
    """Whether the zones are the cells of a grid, for want of the user's own."""
    distant: int
    """The footprints that lie in a zone, but away from the imagery."""
    offset_m: float
    removed: int
    removals: Sequence[Mapping[str, Any]]
    """The first of the `removed` sightings of damage, as rows of the layer `superseded`."""
    vanished: int
    """The sightings of intact buildings that a later picture of their ground does not show."""


def write_overhead_report(folder: Path, run: Run, findings: Findings, pictures: RunPictures, ground: Ground) -> None:
    """`folder` holds the run's buildings."""
    classes = (run.grader or run.card).legend.including(NOT_DETECTED, NOT_ASSESSED)
    buildings = Placed.of_run(Layer(folder / "buildings.parquet"))
    camera = _Camera(folder, pictures)
    sites = draw_sites(ground, buildings, classes, camera.backdrop)
    counts = {
        name: findings.counts[name] for name in classes.by_severity if name in run.grades or findings.counts[name]
    }
    (folder / "preview.png").write_bytes(encode(preview(sites, counts, classes.colours), ".png"))

    counted = [*classes.names, UNMATCHED]
    zones = findings.zones.filter(["zone", "assessed_share", *counted, POSITION, "geometry"])
    ranking = rank_zones(blanked(zones, counted, unseen_zones(zones, counted)), classes)
    chosen = close_ups(buildings, classes, camera.shoot)
    view = View(classes, findings.counts, ground, ranking, not findings.gridded, sites, chosen)
    colours = run.classes.colours | classes.colours
    write_report(
        folder, run, "overhead.html", counts=view.grades, colours=colours, findings=findings, view=view, reasons=REASONS
    )


class _Camera:
    def __init__(self, folder: Path, pictures: RunPictures) -> None:
        self._folder = folder
        self._pictures = pictures
        self._for_insets = Reader(_MEGAPIXELS)
        self._for_before = Reader(_MEGAPIXELS)

    def backdrop(self, canvas: Canvas, is_inset: bool) -> Iterable[Patch]:
        """The thumbnails have the scale of the whole run, which is too coarse for an inset."""
        if is_inset:
            return self._for_insets.backdrop(list(self._pictures.scenes("after").values()), canvas)
        return self._pictures.thumbnails()

    def shoot(self, building: pd.Series, canvas: Canvas) -> tuple[Shot | None, Shot | None]:
        alignment = read_alignment(self._folder, building["scene"], building["building_id"])
        after = self._pictures.close_up(building["scene"], shifted(canvas, alignment.after))
        scene = self._pictures.scenes("before").get(alignment.before_scene or "")
        before = self._for_before.patch(scene, shifted(canvas, alignment.before)) if after and scene else None
        return (
            Shot(before, alignment.before_datetime, alignment.before) if before else None,
            Shot(after, building["datetime"], alignment.after) if after else None,
        )
