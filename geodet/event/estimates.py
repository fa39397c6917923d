"""What a collection's reviewed samples say: totals with intervals, and how good the model is on this event."""

import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geodet.boxes import Integers
from geodet.classes import CANNOT_TELL, NOT_ASSESSED
from geodet.event.event import Event
from geodet.event.intervals import NO_CLASS, UNREVIEWED, UNTOLD, Evidence, Interval, totals, weights
from geodet.event.pools import NONE, labels_of
from geodet.event.samples import Sampling

ENOUGH = 10
"""The counted reviews that a zone needs. With fewer, its interval would be true but say next to nothing."""
_SET_BY_REVIEWS = re.compile(
    r'"property": "(properties\.)?(class|score|p_[^"]+|graded_by|reviewer|reviewed_at|answer|conflict)"', re.IGNORECASE
)


@dataclass(frozen=True)
class Estimate:
    totals: dict[str, Interval]
    validated: dict[str, Interval]
    """The same without the unvalidated buildings."""
    buildings: int
    """The known buildings on assessed ground, without what was answered `not_a_building`."""
    sampled: int
    """The reviews that count."""
    cannot_tell: int
    unvalidated: int
    """Buildings that no reviewed sample covers. For all that is known, each may be of any class."""

    def to_json(self) -> dict[str, dict[str, int]]:
        return {name: asdict(interval) for name, interval in self.totals.items()}

    @property
    def sentence(self) -> str:
        """What the intervals rest on and what they cover, to be shown beside them."""
        reviews = "review" if self.sampled == 1 else "reviews"
        text = (
            f"95% intervals from {self.sampled:,} randomly drawn {reviews}. They cover the {self.buildings:,} known "
            "buildings on assessed ground, those not detected among them."
        )
        if self.cannot_tell:
            text += f" Reviewers could not tell {self.cannot_tell:,}, which widens them."
        if self.unvalidated:
            text += f" No reviewed sample covers {self.unvalidated:,} of the buildings yet. Those are unvalidated,"
            text += " and the intervals allow them any class until the sample is enlarged."
        return text


@dataclass(frozen=True)
class Accuracy:
    precision: float | None
    recall: float | None
    """Each is None where the reviews hold no building to measure it on."""


class Validation:
    def __init__(self, event: Event) -> None:
        self.sampling = Sampling(event)
        self._grades = event.grades
        self._is_sampled = bool(self.sampling.is_counted.any())
        if not self._is_sampled:
            return
        table = event.buildings.columns(["class", "model_class", "answer"])
        answer = np.where(self.sampling.is_answered, labels_of(table["answer"], self._grades), UNREVIEWED)
        answer[labels_of(table["answer"], [CANNOT_TELL]) == 0] = UNTOLD
        label = labels_of(table["class"], self._grades)
        self._evidence = Evidence(self.sampling.by_building("stratum"), self.sampling.is_counted, answer, label)
        self._model_label = labels_of(table["model_class"], self._grades)
        self._is_covered = labels_of(table["class"], [NOT_ASSESSED]) != 0

        pool = self.sampling.by_building("pool")
        is_begun = np.isin(pool, np.unique(pool[self.sampling.is_counted]))
        self._is_unvalidated = ~is_begun & ~self.sampling.is_answered

    def estimate(self, where: NDArray[np.bool_] | None = None) -> Estimate | None:
        """None while no sample is reviewed. `where` picks buildings, by something for which `is_estimable` holds."""
        if not self._is_sampled:
            return None
        if where is None or where.all():
            return self._estimate(np.flatnonzero(self._is_covered))
        return self.by_group(np.where(where, 1, np.nan)).get(1)

    def by_group(self, labels: Sequence[Hashable] | NDArray[Any] | pd.Series) -> dict[Any, Estimate]:
        """For each group, such as a zone, that has enough counted reviews or is all reviewed. None is no group."""
        if not self._is_sampled:
            return {}
        group, names = pd.factorize(pd.Series(labels))
        group = np.where(self._is_covered, group, NONE)
        grouped = group != NONE
        counted = np.bincount(group[grouped], self._evidence.counted[grouped], len(names))
        unreviewed = np.bincount(group[grouped], ~self.sampling.is_answered[grouped], len(names))
        has_enough = (counted >= ENOUGH) | ((counted > 0) & (unreviewed == 0))
        return {names[number]: self._estimate(np.flatnonzero(group == number)) for number in np.flatnonzero(has_enough)}

    def accuracy(self) -> dict[str, Accuracy] | None:
        """Of `model_class`, which no review has taught. Each review counts for the buildings that it stands for."""
        if not self._is_sampled:
            return None
        weight = weights(self._evidence) * self._is_covered
        rows = np.flatnonzero(weight)
        weight = weight[rows]
        figures = {}
        for label, name in enumerate(self._grades):
            is_claimed = self._model_label[rows] == label
            is_true = self._evidence.answer[rows] == label
            hits = weight[is_claimed & is_true].sum()
            figures[name] = Accuracy(_share(hits, weight[is_claimed].sum()), _share(hits, weight[is_true].sum()))
        return figures

    def _estimate(self, rows: Integers) -> Estimate:
        evidence = self._evidence.take(rows)
        is_unvalidated = self._is_unvalidated[rows]
        whole = self._totals(evidence)
        widens = (evidence.answer == UNTOLD) & (evidence.counted | (evidence.stratum == NONE))
        return Estimate(
            totals=whole,
            validated=self._totals(evidence.take(~is_unvalidated)) if is_unvalidated.any() else whole,
            buildings=int(np.sum(evidence.answer != NO_CLASS)),
            sampled=int(evidence.counted.sum()),
            cannot_tell=int(widens.sum()),
            unvalidated=int(is_unvalidated.sum()),
        )

    def _totals(self, evidence: Evidence) -> dict[str, Interval]:
        return dict(zip(self._grades, totals(evidence, len(self._grades)), strict=True))


def is_estimable(where: str) -> bool:
    """Whether a CQL2 filter picks buildings by something that no review changes.

    `class = 'destroyed'` does not: it drops just those rows of the sample that showed the model wrong.
    """
    from geodet.query import cql  # SQLAlchemy is slow to import.

    return not _SET_BY_REVIEWS.search(json.dumps(cql.parse(where)))


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 3) if whole else None
