"""Sums up a published run, and points out what could mislead its reader."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from geodet.lonlat import area_km2
from geodet.pipeline.plan import Plan
from geodet.pipeline.status import Summary
from geodet.publish.folder import RunFolder

_FOOTPRINTS = "geodet:footprints_"
_STACKED = 1.25
"""Files that show each place more often than this, on average, are more than the overlapping tiles of one flight."""


def summarise(folder: Path, plan: Plan, device: str, **work: Any) -> Summary:
    """`work` holds the fields that tell what this attempt did."""
    run = RunFolder(folder)
    properties = run.item["properties"]
    footprints = {key.removeprefix(_FOOTPRINTS): n for key, n in properties.items() if key.startswith(_FOOTPRINTS)}
    assumed = [f"{scene.name}: {note}" for scene in plan.delivery.scenes for note in scene.notes]
    return Summary(
        folder,
        properties["geodet:status"],
        run.counts,
        footprints,
        properties["geodet:assessed_km2"],
        device,
        skipped=[f"{error.where}: {error.cause}" for error in plan.delivery.skipped],
        notes=[*_misses(run, footprints), *_mixtures(run, plan), *assumed],
        **work,
    )


def _misses(run: RunFolder, footprints: dict[str, int]) -> Iterator[str]:
    """Counts of zero that do not mean that nothing is damaged."""
    check = "lies on the assessed imagery: check that the file is for this place, and its CRS"
    if not run.item["properties"]["geodet:assessed_km2"]:
        yield "no ground was assessed: the imagery is blank or under cloud there"
        return
    if footprints and footprints["not_assessed"] == sum(footprints.values()):
        yield f"no footprint {check}"
    if run.has("zones") and not run.layer("zones").read()["assessed_share"].any():
        yield f"no zone {check}"


def _mixtures(run: RunFolder, plan: Plan) -> Iterator[str]:
    """Signs that imagery from before the event lies among the inputs."""
    times = sorted(scene.datetime for scene in plan.delivery.scenes if scene.datetime)
    if times and times[-1] - times[0] > timedelta(days=1):
        yield (
            f"the imagery dates from {times[0].date()} to {times[-1].date()}. Ground that only an earlier image shows"
            " is reported as it was then, which may be before the event"
        )
    ground = sum(run.item["properties"][f"geodet:{status}_km2"] for status in ("assessed", "empty", "failed"))
    shown = area_km2(np.array([part.area or part.footprint for part in plan.scenes]))
    if len(plan.scenes) > max(len(times), 1) and shown > _STACKED * ground:
        yield (
            "several files show the same ground, and not all have a date, so the later cannot be preferred."
            " If any is from before the event, run it separately"
        )
