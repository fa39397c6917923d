"""Sums up a published run, and points out what could mislead its reader."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from geodet.pipeline.plan import Plan
from geodet.pipeline.status import Summary
from geodet.publish.folder import RunFolder

_FOOTPRINTS = "geodet:footprints_"


def summarise(folder: Path, plan: Plan, device: str, **work: Any) -> Summary:
    """`work` holds the fields that tell what this attempt did."""
    run = RunFolder(folder)
    properties = run.item["properties"]
    footprints = {key.removeprefix(_FOOTPRINTS): n for key, n in properties.items() if key.startswith(_FOOTPRINTS)}
    return Summary(
        folder,
        properties["geodet:status"],
        run.counts,
        footprints,
        properties["geodet:assessed_km2"],
        device,
        skipped=[f"{error.where}: {error.cause}" for error in plan.delivery.skipped],
        notes=[*_misses(run, footprints), *_about_imagery(plan)],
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


def _about_imagery(plan: Plan) -> Iterator[str]:
    times = sorted(scene.datetime for scene in plan.delivery.scenes if scene.datetime)
    if times and times[-1] - times[0] > timedelta(days=1):
        yield (
            f"the imagery dates from {times[0].date()} to {times[-1].date()}. Ground that only an earlier image shows"
            " is reported as it was then, which may be before the event"
        )
    yield from (f"{scene.name}: {note}" for scene in plan.delivery.scenes for note in scene.notes)
