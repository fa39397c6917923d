"""The total of each class with its 95% interval, from a stratified sample. docs/estimates.md gives the method."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers

NO_STRATUM = -1
NO_CLASS = -1
UNTOLD = -2
"""The answer of a building whose reviewer could not tell."""
UNREVIEWED = -3

NORMAL_POINT = 1.96
UNSEEN = 0.5
"""Each limit allows for this much of one more building than the sample met, as Jeffreys' interval does."""
SKEWS = (-2, 3)
"""Between these, Wilson and Hilferty's formula grows with the skew."""


@dataclass(frozen=True)
class Interval:
    value: int
    low: int
    high: int


@dataclass(frozen=True)
class Evidence:
    """A value for each building."""

    stratum: Integers
    """`NO_STRATUM` for one that no sample could have drawn."""
    counted: NDArray[np.bool_]
    """Whether it was drawn, and lies before its sample's first unanswered row."""
    answer: Integers
    """Its reviewer's class; or `NO_CLASS` where there is no building, `UNTOLD` or `UNREVIEWED`."""
    label: Integers
    """The class that it is shown in, or `NO_CLASS`."""

    def take(self, rows: Integers | NDArray[np.bool_]) -> Self:
        return type(self)(self.stratum[rows], self.counted[rows], self.answer[rows], self.label[rows])

    @property
    def is_told(self) -> NDArray[np.bool_]:
        return self.answer >= NO_CLASS

    def sampled_stratum(self) -> Integers:
        """The stratum of each building for which a sample speaks, and `NO_STRATUM` for the others.

        A sample says nothing of a stratum that it has not reached, and need say nothing of one that is all reviewed.
        """
        slot = self.stratum + 1
        is_reached = np.bincount(slot, self.counted) > 0
        is_open = np.bincount(slot, self.answer == UNREVIEWED) > 0
        return np.where((is_reached & is_open)[slot], self.stratum, NO_STRATUM)


def totals(evidence: Evidence, classes: int) -> list[Interval]:
    stratum = evidence.sampled_stratum()
    from_sample = _from_sample(evidence.take(stratum != NO_STRATUM), classes)
    value, low, high = from_sample + _from_reviews(evidence.take(stratum == NO_STRATUM), classes)

    # Reviews outside the sample can prove a limit wrong. Where they move the value, the far limit moves with it.
    _, least, most = _from_reviews(evidence, classes)
    possible = value.clip(least, most)
    low = (low + np.minimum(possible - value, 0)).clip(least, possible)
    high = (high + np.maximum(possible - value, 0)).clip(possible, most)
    return [Interval(*numbers) for numbers in np.column_stack([possible, low, high]).round().astype(int).tolist()]


def weights(evidence: Evidence) -> Floats:
    """How many buildings each review stands for. One that was picked out of a sampled stratum stands for none."""
    stratum = evidence.sampled_stratum()
    slot = stratum + 1
    speaks = evidence.counted & evidence.is_told
    weight = np.bincount(slot) / np.bincount(slot, speaks).clip(1)
    return np.where(stratum == NO_STRATUM, evidence.is_told, speaks * weight[slot])


def _from_reviews(evidence: Evidence, classes: int) -> Floats:
    """(3, classes): the value, low and high with no sample, where an unknown building may be of any class."""
    known = np.bincount(evidence.answer[evidence.answer >= 0], minlength=classes)
    shown = np.bincount(evidence.label[evidence.label >= 0], minlength=classes)
    return np.array([shown, known, known + np.sum(~evidence.is_told)], float)


def _from_sample(evidence: Evidence, classes: int) -> Floats:
    """(3, classes): the value, low and high of buildings whose strata have all been reached."""
    if not len(evidence.stratum):
        return np.zeros((3, classes))
    sizes = np.bincount(evidence.stratum)
    occurs = sizes > 0

    def count(wanted: NDArray[np.bool_]) -> Integers:
        return np.bincount(evidence.stratum[wanted], minlength=len(occurs))[occurs]

    sizes = sizes[occurs]
    drawn = count(evidence.counted)
    untold = count(evidence.counted & (evidence.answer == UNTOLD))
    found = np.array([count(evidence.counted & (evidence.answer == label)) for label in range(classes)])
    shown = np.array([count(evidence.label == label) for label in range(classes)])

    told = drawn - untold
    value = np.where(told > 0, sizes * found / told.clip(1), shown).sum(axis=1)
    low = sizes.sum() - _upper_limit(drawn - found, drawn, sizes)
    high = _upper_limit(found + untold, drawn, sizes)
    return np.array([value, low, high])


def _upper_limit(found: Integers, drawn: Integers, sizes: Integers) -> Floats:
    """For each row of `found` (rows, strata): the 97.5% point of how many such buildings the strata hold.

    Those that were not drawn from a stratum are beta-binomial. By that alone, a stratum in which the sample met none
    would surely hold none. So, after Fay and Feuer, `UNSEEN` more are added to the stratum where they matter most.
    """
    left = sizes - drawn
    plain = _cumulants(left, found / drawn, drawn - 1.0)
    with_unseen = _cumulants(left, (found + UNSEEN) / (drawn + UNSEEN), drawn - 1.0 + UNSEEN)
    mean, variance, third = plain.sum(axis=-1, keepdims=True) - plain + with_unseen

    deviation = np.sqrt(variance.clip(1e-12))
    skew = (third / deviation**3).clip(*SKEWS)
    point = NORMAL_POINT - skew / 6  # Wilson and Hilferty's cube, multiplied out so that it holds with no skew too.
    deviations = point + skew * point**2 / 6 + skew**2 * point**3 / 108
    among_left = (mean + deviations * deviation).max(axis=-1)
    return found.sum(axis=-1) + np.minimum(among_left, left.sum())


def _cumulants(trials: Integers, share: Floats, concentration: Floats) -> Floats:
    """The first three of a beta-binomial. A concentration of `drawn - 1` gives the usual unbiased variance."""
    variance = trials * share * (1 - share) * (concentration + trials) / (concentration + 1)
    third = variance * (1 - 2 * share) * (concentration + 2.0 * trials) / (concentration + 2)
    return np.array([trials * share, variance, third])
