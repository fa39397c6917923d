"""Sorts buildings into strata by what the model says of them, and puts them in a sample's random order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers

RIVAL = 0.2
"""Another class with this probability is a doubt. On validation imagery, lower ones gave wider intervals."""
EVEN_SHARE = 0.5
"""This much of a sample is spread evenly, so that it also finds the mistakes of which the model is sure."""
RAREST = 0.01
"""A class that is rarer than this draws no more of the sample towards it."""


@dataclass(frozen=True)
class Strata:
    stratum: Integers
    """Of each building, numbered from 0."""
    rate: Floats
    """How often each building is drawn, beside the others. The mean is 1."""


def stratify(label: Integers, probability: Floats) -> Strata:
    """A stratum is the buildings of one class with the same rival classes. Those with no class (-1) make another.

    Rates are half even, and half Neyman's for the sum of each class's variance over that of a simple random sample.
    """
    classes = probability.shape[1]
    probability = np.where(np.isnan(probability), 1 / classes, probability)
    is_rival = (probability > RIVAL) & (np.arange(classes) != label[:, None]) & (label[:, None] >= 0)
    stratum = label + 1
    for column in is_rival.T:
        stratum = np.unique(2 * stratum + column, return_inverse=True)[1]

    sizes = np.bincount(stratum)
    within = np.column_stack([np.bincount(stratum, column) for column in probability.T]) / sizes[:, None]
    overall = probability.mean(axis=0).clip(RAREST, 1 - RAREST)
    relative_variance = (within * (1 - within)).clip(1e-6) / (overall * (1 - overall))
    spread = np.sqrt(relative_variance.sum(axis=1))[stratum]
    return Strata(stratum, EVEN_SHARE + (1 - EVEN_SHARE) * spread / spread.mean())


def random_order(strata: Strata, present: NDArray[np.bool_], taken: NDArray[np.bool_], seed: int) -> Integers:
    """The buildings that are `present` and not yet `taken`, in the order in which a sample goes on to draw them.

    Each stratum is shuffled, and the strata take turns by their rates. So any first part of the order is a stratified
    random sample, and a stratum of which little has been taken, such as one of a new delivery, catches up first.
    """
    shuffle, jitter = np.random.default_rng(seed).random((len(present), 2)).T
    count = strata.stratum.max(initial=0) + 1
    share = np.bincount(strata.stratum[present], strata.rate[present], count)
    drawn_before = np.bincount(strata.stratum[present & taken], minlength=count)

    left = np.flatnonzero(present & ~taken)
    left = left[np.lexsort((shuffle[left], strata.stratum[left]))]
    stratum = strata.stratum[left]
    place_in_stratum = np.arange(len(left)) - np.searchsorted(stratum, stratum) + drawn_before[stratum]
    turn = (place_in_stratum + jitter[left]) / share[stratum]
    return left[np.argsort(turn)]


def looks_random(strata: Strata, rows: Integers) -> bool:
    """Whether these buildings spread over the strata as a simple random sample would, by Pearson's chi-square."""
    sizes = np.bincount(strata.stratum)
    expected = len(rows) * sizes / sizes.sum()
    found = np.bincount(strata.stratum[rows], minlength=len(sizes))
    chi_square = np.sum((found - expected) ** 2 / expected.clip(1))
    freedom = len(sizes) - 1
    return bool(chi_square <= freedom + 4 * np.sqrt(2 * freedom))
