"""Draws batches of chips: buildings with and without their before chips, and places that hold no building."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geodet.boxes import Floats, Integers
from geodet.nets.network import IGNORED
from geodet.nets.spec import ChipSpec
from geodet.training.examples import Example
from geodet.training.grader.buildings import NO_BUILDING, Place, Places
from geodet.training.grader.chips import Chip, cut, swept_away, turn, without_surroundings
from geodet.training.grader.recipe import NetworkRecipe
from geodet.training.loop import Batches
from geodet.training.photometry import vary
from geodet.training.rubble import shatter, wither
from geodet.training.water import flood

PAIRED_SHARE = 0.45
"""Of the places that have a before chip, the share that is shown with it."""
SWEPT_SHARE = 0.03
"""The share of the buildings with a before chip that is made to vanish."""
EDGE_SHARE = 0.06
"""The share of chips that lose their surroundings."""


class ChipBatch(NamedTuple):
    pixels: Tensor
    prompts: Tensor
    outlines: Tensor
    exact: Tensor
    """Whether each outline is to be learnt."""
    labels: Tensor
    """A class, or NO_BUILDING."""
    after: Tensor
    before: Tensor
    paired_labels: Tensor
    """For each pair, the rows of its two chips, and its class."""
    places: Tensor
    """The number of each chip's place, or IGNORED if the chip no longer shows it as it is."""


@dataclass(frozen=True)
class _Drawn:
    chip: Chip
    place: Place
    number: int


def _chances(places: Sequence[Place], balance: float) -> Floats:
    kinds = [(place.event, place.label) for place in places]
    counts = Counter(kinds)
    weights = np.array([counts[kind] ** -balance for kind in kinds])
    return weights / weights.sum()


class Chips(Batches):
    recipe: NetworkRecipe

    def __init__(
        self, folders: Sequence[tuple[Places, float]], spec: ChipSpec, order: Sequence[int], recipe: NetworkRecipe
    ) -> None:
        """Each folder comes with its share of the chips. `order` is the classes from the mildest to the worst."""
        self.recipe = recipe
        self._spec = spec
        self._order = order
        self._worst = order[-1]
        self.places: list[Place] = []
        shares = dict(recipe.kinds)
        chances = []
        for places, share in folders:
            kinds = {kind: own for kind in shares if (own := getattr(places, kind))}
            for kind, own in kinds.items():
                self.places += own
                kind_share = shares[kind] / sum(shares[kind] for kind in kinds)
                chances.append(_chances(own, recipe.balance) * kind_share * share)
        self._cumulative = np.concatenate(chances).cumsum()
        self._empty = defaultdict(list)
        for place in self.places:
            if place.label == NO_BUILDING and place.box is None:
                self._empty[id(place.picture)].append(place)

    def __getitem__(self, step: int) -> ChipBatch:
        recipe = self.recipe
        random = np.random.default_rng([recipe.seed, step])
        rows: list[_Drawn] = []
        pairs = []
        while len(rows) < recipe.batch:
            number = int(self._cumulative.searchsorted(random.uniform(0, self._cumulative[-1])))
            place = self.places[number]
            turning = turn(place, recipe.augment, random)
            drawn = self._altered(self._cut(place, number, turning, random), random)
            label = drawn.place.label
            if place.before and random.random() < PAIRED_SHARE and len(rows) + 2 <= recipe.batch:
                grounds = self._empty[id(place.picture)]
                if grounds and label != NO_BUILDING and random.random() < SWEPT_SHARE:
                    ground = self._cut(grounds[random.integers(len(grounds))], IGNORED, turning, random)
                    drawn = _Drawn(swept_away(drawn.chip, ground.chip), ground.place, IGNORED)
                    label = self._worst
                pairs.append((len(rows) + 1, len(rows), label))
                rows.append(self._cut(place.before, IGNORED, turning, random))
            rows.append(drawn)
        return self._stack(rows, np.array(pairs, np.int64).reshape(-1, 3), random)

    def _cut(self, place: Place, number: int, turning: Floats, random: np.random.Generator) -> _Drawn:
        return _Drawn(cut(place, self._spec, turning, self.recipe.augment, random), place, number)

    def _altered(self, drawn: _Drawn, random: np.random.Generator) -> _Drawn:
        """Sometimes with drawn rubble, a flood, leafless trees, or no surroundings."""
        augment = self.recipe.augment
        chip = drawn.chip
        is_building = drawn.place.label != NO_BUILDING
        example = Example(chip.pixels, chip.outline[None][:is_building], np.zeros(int(is_building), int))
        if is_building and random.random() < augment.shatter:
            rubble = shatter(example, self._worst, random)
            if rubble.labels[0] == self._worst:
                return _Drawn(replace(chip, pixels=rubble.pixels), replace(drawn.place, label=self._worst), IGNORED)
        if is_building and drawn.place.exact and random.random() < augment.flood:
            return self._flooded(drawn, random)
        if random.random() < augment.wither:
            chip = replace(chip, pixels=wither(example, random).pixels)
        if random.random() < EDGE_SHARE:
            chip = without_surroundings(chip, random)
        return replace(drawn, chip=chip)

    def _flooded(self, drawn: _Drawn, random: np.random.Generator) -> _Drawn:
        chip = drawn.chip
        dry = Example(chip.pixels, chip.hulls, np.full(len(chip.hulls), drawn.place.label))
        wet = flood(dry, self._order[0], self._order[:2][-1], random)
        return _Drawn(replace(chip, pixels=wet.pixels), replace(drawn.place, label=int(wet.labels[0])), IGNORED)

    def _stack(self, rows: list[_Drawn], pairs: Integers, random: np.random.Generator) -> ChipBatch:
        prompts, outlines = zip(*(row.chip.masks(row.place) for row in rows), strict=True)
        arrays = (
            np.stack([vary(row.chip.pixels, self.recipe.augment, random) for row in rows]),
            np.stack(prompts),
            np.stack(outlines),
            np.array([row.place.exact and row.place.label != NO_BUILDING for row in rows]),
            np.array([row.place.label for row in rows]),
            *np.ascontiguousarray(pairs.T),
            np.array([row.number for row in rows]),
        )
        return ChipBatch(*map(torch.from_numpy, arrays))
