"""What a worker does to grade: a glance at every building of a group, and a close look at those that need one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.grade.buildings import AFTER, BEFORE, FOOTPRINTS, NONE, Buildings, Mask, on_after, on_before
from geodet.imagery.chips import FINEST_M, Surroundings, group_nearby, read_surroundings
from geodet.imagery.scene import Scene
from geodet.inference.calibration import log_softmax
from geodet.inference.chips import MOST_CORNERS, ground_side
from geodet.inference.grader import Grader, Seen, Subject
from geodet.inference.grader_card import CLOSE, GLANCE, GraderCard
from geodet.lonlat import Shapes, metres_per_degree
from geodet.nets.spec import DESCRIPTOR, EMBEDDING

Looks = NDArray[np.void]
MOST_BUILDINGS = 4000
"""In one group, which bounds its memory and the work lost if it is interrupted."""
SURELY_ABSENT = -2.0
"""A box with a lower logit of presence is not worth a close look."""


def look_type(classes: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("glance", "<f4", classes),  # The logarithm of each class's probability.
            ("close", "<f4", classes),  # The glance's again, where there was no close look.
            ("fine", "?"),
            ("presence", "<f4"),
            ("fit", "<f4"),
            ("ring", "<f8", (MOST_CORNERS, 2)),  # On the after scene, ending in repeats; NaN if none was drawn.
            ("embedding", "<f2", 2 * EMBEDDING),  # The glance's, then the close look's or zeros.
        ]
    )


def group(scene: Scene, buildings: Buildings) -> list[Integers]:
    """The numbers of the buildings that are cheapest to look at together."""
    blocks = group_nearby(scene, on_after(buildings))
    return [part for block in blocks for part in np.array_split(block, -(-len(block) // MOST_BUILDINGS))]


def look(grader: Grader, scene: Scene, buildings: Buildings, before_scenes: Sequence[Scene]) -> Looks:
    card = grader.card
    looks = np.zeros(len(buildings), look_type(len(card.classes)))
    if not len(buildings):
        return looks
    looks["ring"] = np.nan
    everyone = np.arange(len(buildings))
    after = _Shown.read(card, scene, on_after(buildings), everyone, FINEST_M)
    # Groups are sized for the after scene. The same ground in a much finer one would fill the memory.
    finest_m = max(FINEST_M, after.surroundings.metres.max())
    before = []
    for number in np.unique(buildings["before_scene"][buildings["before_scene"] != NONE]):
        rows = np.flatnonzero(buildings["before_scene"] == number)
        before.append(_Shown.read(card, before_scenes[number], on_before(buildings[rows]), rows, finest_m))

    glance = _see(grader, GLANCE, buildings, after, before, looks)
    looks["glance"] = looks["close"] = log_softmax(glance.logits)
    looks["presence"] = glance.presence
    looks["embedding"][:, :EMBEDDING] = glance.embedding
    looks["fine"] = max(scene.metres) < card.fine_m

    wanted = _needs_close_look(card, buildings, looks)
    if wanted.any():
        close = _see(grader, CLOSE, buildings, after.only(wanted), [shown.only(wanted) for shown in before])
        looks["close"][wanted] = log_softmax(close.logits)
        looks["embedding"][wanted, EMBEDDING:] = close.embedding
    return looks


def _needs_close_look(card: GraderCard, buildings: Buildings, looks: Looks) -> Mask:
    doubtful = 1 - np.exp(looks["glance"].max(axis=1)) > card.doubt
    worth_it = (buildings["found_in"] == FOOTPRINTS) | (looks["presence"] > SURELY_ABSENT)
    return (looks["fine"] | doubtful) & worth_it


@dataclass(frozen=True)
class _Shown:
    """Some of a group's buildings in one scene."""

    surroundings: Surroundings
    rows: Integers
    subjects: list[Subject]

    @classmethod
    def read(cls, card: GraderCard, scene: Scene, outlines: Shapes, rows: Integers, finest_m: float) -> Self:
        bounds = shapely.bounds(outlines)
        # However the scene's grid is turned, a building is no longer in it than its diagonal.
        diagonal_m = np.hypot(*((bounds[:, 2:] - bounds[:, :2]) * metres_per_degree(bounds[:, 1])).T)
        reach_m = np.max([ground_side(spec, diagonal_m) for spec in card.networks.values()], axis=0) / 2
        around = read_surroundings(scene, outlines, reach_m, finest_m)
        return cls(around, rows, [Subject(around.pixels, around.metres, ring) for ring in around.rings])

    def only(self, wanted: Mask) -> Self:
        kept = np.flatnonzero(wanted[self.rows])
        return type(self)(self.surroundings, self.rows[kept], [self.subjects[number] for number in kept])


def _see(
    grader: Grader,
    network: str,
    buildings: Buildings,
    after: _Shown,
    before: Sequence[_Shown],
    outlined: Looks | None = None,
) -> Seen:
    """One network's view of the buildings. Each one's outline goes into `outlined`, from the imagery that it was
    found in.
    """
    descriptors = np.zeros((len(buildings), DESCRIPTOR), np.float32)
    for shown in before:
        if shown.subjects:
            earlier = grader.see(network, shown.subjects)
            descriptors[shown.rows] = earlier.descriptor
            if outlined is not None:
                found = buildings[shown.rows]
                step = found["shift"] - found["before_shift"]
                _record_outlines(outlined, shown, earlier, found["found_in"] == BEFORE, step)
    seen = grader.see(network, after.subjects, descriptors[after.rows])
    if outlined is not None:
        _record_outlines(outlined, after, seen, buildings["found_in"] == AFTER, np.zeros((len(buildings), 2)))
    return seen


def _record_outlines(looks: Looks, shown: _Shown, seen: Seen, own: Mask, step: Floats) -> None:
    """`step` is the degrees from each subject's place in this scene to its place in the after scene."""
    numbers = np.flatnonzero(own)
    rings = np.full((len(numbers), MOST_CORNERS, 2), np.nan)
    for slot, number in enumerate(numbers.tolist()):
        if (ring := seen.ring(number)) is not None:
            rings[slot] = ring[-1]
            rings[slot, : len(ring)] = ring
    height, width = shown.surroundings.pixels.shape[:2]
    on_picture = rings.clip(0, (width, height))
    looks["ring"][shown.rows[numbers]] = shown.surroundings.lonlat(on_picture) + step[numbers, None]
    looks["fit"][shown.rows[numbers]] = seen.fit[numbers]
