"""A collection's random samples: draws and enlarges them, and tells which of their rows count."""

import secrets
from functools import cached_property
from pathlib import Path
from typing import Annotated, Final, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt

from geodet.boxes import Integers
from geodet.errors import InputError
from geodet.event.event import Event
from geodet.event.pools import NONE, SAMPLES, can_be_sampled, placed_pools, write_pool
from geodet.event.strata import Strata, random_order
from geodet.event.versions import Versions

SAMPLE: Final = "sample"
"""The `drawn` of a review that was given as a row of a sample."""


class Sample(BaseModel):
    seed: int
    entries: list[NonNegativeInt] = []
    """Its rows in their order, as numbers among the entries of all the pools."""


class Draws(BaseModel):
    format_version: Literal[1] = 1
    pools: list[Annotated[str, Field(pattern=r"^\w+$")]] = []
    samples: list[Sample] = []
    """The last is the one that is being worked through."""


class Sampling:
    """The samples, laid on the buildings that stand now. A *row* is a position in `event.buildings`."""

    def __init__(self, event: Event, draws: Draws | None = None) -> None:
        self.event = event
        self.draws = draws or read_draws(event.folder)
        self.entries = placed_pools(event, self.draws.pools)
        table = event.buildings.columns(["sighting", "answer"])
        self.is_answered = table["answer"].notna().to_numpy(bool)
        sightings = table["sighting"].to_numpy(int)
        wanted = self.entries["sighting"].to_numpy(int)
        row_of_sighting = np.full(max(sightings.max(initial=0), wanted.max(initial=0)) + 1, NONE)
        row_of_sighting[sightings[sightings != NONE]] = np.flatnonzero(sightings != NONE)
        self.entry_rows = np.where(wanted == NONE, NONE, row_of_sighting[wanted])

    def by_building(self, column: str) -> Integers:
        """Each building's `pool` or `stratum`, or `NONE`."""
        values = np.full(len(self.is_answered), NONE)
        present = self.entry_rows != NONE
        values[self.entry_rows[present]] = self.entries[column].to_numpy(int)[present]
        return values

    def rows(self, sample: Sample) -> Integers:
        """In the sample's order, without those that have left its pools.

        After a rerun, an entry and its review may have followed different outlines. It then holds up no later row.
        """
        rows = self.entry_rows[sample.entries]
        reviewed = {review.building_id for review in self.event.log.reviews}
        was_answered = self.entries["building_id"].iloc[sample.entries].isin(reviewed).to_numpy(bool)[rows != NONE]
        rows = rows[rows != NONE]
        return rows[self.is_answered[rows] | ~was_answered]

    @cached_property
    def current(self) -> Integers:
        """The rows of the sample that is being worked through."""
        return self.rows(self.draws.samples[-1]) if self.draws.samples else np.empty(0, int)

    @property
    def waiting(self) -> Integers:
        """Those of them that are unanswered."""
        return self.current[~self.is_answered[self.current]]

    @cached_property
    def is_drawn(self) -> NDArray[np.bool_]:
        is_drawn = np.zeros(len(self.is_answered), bool)
        for sample in self.draws.samples:
            is_drawn[self.rows(sample)] = True
        return is_drawn

    @cached_property
    def is_counted(self) -> NDArray[np.bool_]:
        is_counted = np.zeros(len(self.is_answered), bool)
        for sample in self.draws.samples:
            is_counted[self._counted(self.rows(sample))] = True
        return is_counted

    def _counted(self, rows: Integers) -> Integers:
        """Up to the first unanswered row. Rows just before it that happened to be hand-picked do not count yet."""
        is_answered = self.is_answered[rows]
        if is_answered.all():
            return rows
        answered = rows[: is_answered.argmin()]
        reviews = self.event.reviews
        as_sample = reviews.loc[reviews["drawn"] == SAMPLE, "stands_as"]
        ids = self.event.buildings.columns(["building_id"])["building_id"].iloc[answered]
        last = np.flatnonzero(ids.isin(as_sample)).max(initial=-1)
        return answered[: last + 1]

    def enlarged(self, sample: Sample, size: int) -> Sample:
        """With `size` unanswered rows, or as many as there are."""
        wanted = size - np.sum(~self.is_answered[self.rows(sample)])
        if wanted <= 0:
            return sample
        present = self.entry_rows != NONE
        taken = present & self.is_counted[self.entry_rows]
        taken[sample.entries] = True
        strata = Strata(self.entries["stratum"].to_numpy(int), self.entries["rate"].to_numpy(float))
        order = random_order(strata, present, taken, sample.seed)
        # A building that was hand-picked meanwhile keeps its turn, or the sample would miss what hand-picking finds.
        unanswered = np.flatnonzero(~self.is_answered[self.entry_rows[order]])
        end = unanswered[wanted - 1] + 1 if wanted < len(unanswered) else len(order)
        return Sample(seed=sample.seed, entries=[*sample.entries, *order[:end].tolist()])


def read_draws(folder: Path) -> Draws:
    return next(_versions(folder).newest_first(), Draws())


def samples_stamp(folder: Path) -> str:
    """Changes whenever a sample is drawn or enlarged."""
    return _versions(folder).stamp()


def draw(event: Event, size: int, seed: int | None = None) -> Integers:
    """The first `size` unanswered rows of the sample, which is drawn or enlarged as needed.

    A seed that the collection has not met begins another sample. With no seed, the latest sample goes on.
    """
    if size < 1 or (seed is not None and seed < 0):
        raise InputError("the sample", "needs a size of at least 1, and a seed of at least 0", "Correct that value")
    versions = _versions(event.folder)
    with versions.changing():
        stored = read_draws(event.folder)
        sampling = Sampling(event, _with_new_pool(Sampling(event, stored)))
        if not len(sampling.entries):
            return np.empty(0, int)
        if seed is None:
            seed = stored.samples[-1].seed if stored.samples else secrets.randbits(32)
        samples = {sample.seed: sample for sample in stored.samples}
        enlarged = sampling.enlarged(samples.pop(seed, Sample(seed=seed)), size)
        draws = Draws(pools=sampling.draws.pools, samples=[*samples.values(), enlarged])
        if draws != stored:
            versions.add(draws)
    return Sampling(event, draws).waiting[:size]


def _with_new_pool(sampling: Sampling) -> Draws:
    """The unreviewed buildings that are in no pool, such as a new delivery's, make one of their own."""
    event = sampling.event
    is_new = (sampling.by_building("pool") == NONE) & ~sampling.is_answered
    rows = np.flatnonzero(is_new & can_be_sampled(event))
    if not len(rows):
        return sampling.draws
    return Draws(pools=[*sampling.draws.pools, write_pool(event, rows)], samples=sampling.draws.samples)


def _versions(folder: Path) -> Versions[Draws]:
    return Versions(folder / SAMPLES, Draws)
