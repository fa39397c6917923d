"""Points out what was assumed about a run's inputs, and what in its result could mislead a reader."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import shapely

from geodet.classes import NOT_ASSESSED
from geodet.grade.buildings import AFTER, FOOTPRINTS
from geodet.grade.offset import FAR_M
from geodet.imagery.scene import Scene
from geodet.lonlat import area_km2
from geodet.pipeline.plan import Plan

if TYPE_CHECKING:
    from geodet.report.overhead import Findings

_STACKED = 1.25
"""Files that show each place more often than this, on average, are more than the overlapping tiles of one flight."""
_MOST_NAMED = 5
_MANY_UNMATCHED = 20


def about_inputs(plan: Plan) -> Iterator[str]:
    yield from _mixtures(plan)
    yield from _about_before(plan)
    yield from plan.notes
    yield from _about_scenes(plan.delivery.scenes, "files")
    yield from _about_scenes([part.scene for part in plan.before], "before files")


def _about_scenes(scenes: Sequence[Scene], called: str) -> Iterator[str]:
    """What holds for every file of a flight is said once, so that it does not bury the rest."""
    counts = Counter(note for scene in scenes for note in set(scene.notes))
    general = {note for note, count in counts.items() if count == len(scenes) > 1}
    yield from (f"all {len(scenes):,} {called}: {note}" for note in sorted(general))
    for scene in scenes:
        yield from (f"{scene.name}: {note}" for note in scene.notes if note not in general)


def _mixtures(plan: Plan) -> Iterator[str]:
    """Signs that imagery from before the event lies among the inputs."""
    times = sorted(scene.datetime for scene in plan.delivery.scenes if scene.datetime)
    if times and times[-1] - times[0] > timedelta(days=1):
        yield (
            f"the imagery dates from {times[0].date()} to {times[-1].date()}. Ground that only an earlier image shows"
            " is reported as it was then. Give any image from before the event with --before"
        )
    if len(plan.scenes) > max(len(times), 1):
        grounds = np.array([part.ground for part in plan.scenes])
        if area_km2(grounds) > _STACKED * area_km2(np.array([shapely.union_all(grounds)])):
            yield (
                "several files show the same ground, and not all have a date, so the later cannot be preferred."
                " Give any that is from before the event with --before"
            )


def _about_before(plan: Plan) -> Iterator[str]:
    if plan.settings.before and not plan.before:
        yield "the before imagery shows none of this ground, and was not used: check that it is for this place"
    after = [scene.datetime for scene in plan.delivery.scenes if scene.datetime]
    before = [part.scene.datetime for part in plan.before if part.scene.datetime]
    if after and before and min(before) > max(after):
        yield f"the before imagery is dated {min(before).date()}, later than the rest: check that they are not swapped"


def about_alignment(astray: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`astray` names the scenes that the footprints, or the before imagery's buildings, do not line up with."""
    for found_in, names in astray.items():
        known = "the footprints" if found_in == FOOTPRINTS else "the buildings of the before imagery"
        scenes = ", ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            scenes += f" and {len(names) - _MOST_NAMED:,} more"
        yield (
            f"{known} do not line up with the buildings in {scenes}, so do not rely on their grades. Compare the two"
            f" in a GIS: an offset of over {FAR_M} m must be corrected there"
        )


def about_result(findings: "Findings", footprints: Mapping[str, int], had_before: bool) -> Iterator[str]:
    """Counts of zero that do not mean that nothing is damaged, and what was seen but is in no count."""
    if not findings.km2["assessed"]:
        yield "no ground was assessed: the imagery is blank or under cloud there"
        return
    check = "lies on the assessed imagery: check that the file is for this place, and its CRS"
    if footprints and 0 < footprints[NOT_ASSESSED] == sum(footprints.values()):
        yield f"no footprint {check}"
    if not findings.gridded and not findings.zones["assessed_share"].any():
        yield f"no zone {check}"
    if had_before and set(findings.found_in) == {AFTER}:
        yield "the before imagery gave no building, so all are from the after imagery: it may be blank or under cloud"
    unmatched = sum((findings.unmatched or {}).values())
    if unmatched > max(_MANY_UNMATCHED, sum(findings.counts.values()) - findings.counts[NOT_ASSESSED]):
        yield (
            f"{unmatched:,} detections lie on no known building, which is more than the counts hold: check that the"
            " footprints or the before imagery show all the buildings, and see the layer `unmatched`"
        )
    if findings.removed:
        yield (
            f"some sightings of damage gave way to a later or fuller picture ({findings.removed:,}):"
            " the report lists them"
        )
    if findings.vanished:
        yield (
            f"some intact buildings are not seen in a later picture, and are in no count ({findings.vanished:,}):"
            " superseded.parquet lists them. To have them graded, give the earlier picture with --before"
        )
