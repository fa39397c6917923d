"""The buildings that wait for a reviewer: the random sample, the most doubtful, and conflicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
import pandas as pd

from geodet.boxes import Integers
from geodet.classes import NOT_ASSESSED
from geodet.errors import NotFoundError
from geodet.event.event import Event
from geodet.event.pools import labels_of
from geodet.event.samples import SAMPLE, Sampling

DOUBTFUL: Final = "doubtful"
CONFLICTS: Final = "conflicts"
QUEUES = (SAMPLE, DOUBTFUL, CONFLICTS)
UNGRADED_SCORE = 0.5
"""Where a building that was not detected comes among the doubtful."""
GRAVE_LEVELS = ("severe", "heavy")
"""Of a ground survey. Milder damage need not show from above, and a photo with none does not clear a building."""


@dataclass(frozen=True)
class Waiting:
    building_id: str
    why: str | None = None


@dataclass(frozen=True)
class Progress:
    done: int
    left: int


class Queues:
    def __init__(self, event: Event, ground_levels: pd.Series | None = None) -> None:
        """`ground_levels` gives, by `building_id`, the worst level that a ground survey found."""
        self._event = event
        self._ground_levels = pd.Series(dtype=str) if ground_levels is None else ground_levels
        self._sampling = Sampling(event)
        self._table = event.buildings.columns(["building_id", "class", "model_class", "score", "conflict"])

    def rows(self, name: str, count: int) -> Integers:
        """The first `count` buildings that wait, as positions in `event.buildings`."""
        rows = self._unordered(name)
        if name != DOUBTFUL:
            return rows[:count]
        score = self._table["score"].to_numpy(float, na_value=UNGRADED_SCORE)[rows]
        if 0 < count < len(rows):
            is_near_the_front = score <= np.partition(score, count - 1)[count - 1]
            rows = rows[is_near_the_front]
            score = score[is_near_the_front]
        return rows[np.argsort(score, kind="stable")[:count]]

    def waiting(self, name: str, count: int) -> list[Waiting]:
        rows = self.rows(name, count).tolist()
        reasons = self._conflicts if name == CONFLICTS else {}
        ids = self._table["building_id"].iloc[rows]
        return [Waiting(building_id, reasons.get(row)) for row, building_id in zip(rows, ids, strict=True)]

    def progress(self, name: str) -> Progress:
        left = len(self._unordered(name))
        if name == SAMPLE:
            return Progress(len(self._sampling.current) - left, left)
        reviews = self._event.reviews
        return Progress(reviews.loc[reviews["drawn"] == name, "stands_as"].nunique(), left)

    def is_in_sample(self, building_id: str) -> bool:
        """Whether it is an unanswered row of a sample, so that the model's class must be hidden."""
        return building_id in self._hidden

    @cached_property
    def _hidden(self) -> set[str]:
        return set(self._table["building_id"][self._sampling.is_drawn & ~self._sampling.is_answered])

    def _unordered(self, name: str) -> Integers:
        if name == SAMPLE:
            return self._sampling.waiting
        if name == DOUBTFUL:
            is_assessed = labels_of(self._table["class"], [NOT_ASSESSED]) != 0
            return np.flatnonzero(is_assessed & ~self._sampling.is_answered)
        if name == CONFLICTS:
            return np.array(list(self._conflicts), int)
        raise NotFoundError(f"queue `{name}`", "does not exist", f"Choose one of {', '.join(QUEUES)}")

    @cached_property
    def _conflicts(self) -> dict[int, str]:
        """The reason for each, by its row."""
        return self._disputed_reviews() | self._against_the_ground() | self._downgraded()

    def _disputed_reviews(self) -> dict[int, str]:
        disputed = self._table[self._table["conflict"].to_numpy(bool)]
        return {
            row: f"It was reviewed as {reviewed}, but later imagery or another review disagrees. The model says {seen}."
            for row, reviewed, seen in disputed[["class", "model_class"]].fillna("nothing").itertuples()
        }

    def _against_the_ground(self) -> dict[int, str]:
        grave = self._ground_levels[self._ground_levels.isin(GRAVE_LEVELS)]
        return {
            row: f"Ground photos show {grave[building_id]} damage, but from above it is {name}."
            for row, building_id, name in self._unreviewed(grave.index)
            if not self._event.classes.may_be_damage(name)
        }

    def _downgraded(self) -> dict[int, str]:
        classes = self._event.classes
        sightings = self._event.sightings
        removed = sightings[sightings["damage_removed"].to_numpy(bool, na_value=False)]
        worst_last = removed.iloc[np.argsort([classes.rank(name) for name in removed["class"]], kind="stable")]
        earlier = dict(zip(worst_last["superseded_by_id"].fillna(""), worst_last["class"], strict=True))
        return {
            row: f"Earlier imagery showed it {earlier[building_id]}, and it is now {name}."
            for row, building_id, name in self._unreviewed(pd.Index(earlier))
            if classes.rank(name) < classes.rank(earlier[building_id])
        }

    def _unreviewed(self, ids: pd.Index) -> list[tuple[int, str, str]]:
        """The row, id and class of each."""
        if ids.empty:
            return []
        wanted = self._table["building_id"].isin(ids).to_numpy(bool) & ~self._sampling.is_answered
        return list(self._table.loc[wanted, ["building_id", "class"]].itertuples(name=None))
