"""The statistics, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geodet.event.intervals import NO_STRATUM, UNREVIEWED, UNTOLD, Evidence, totals, weights
from geodet.event.strata import random_order, stratify

BUILDINGS = 1000
EVERYONE = np.ones(BUILDINGS, bool)
LABEL = np.repeat([0, 1, 2], [800, 120, 80])
STRATA = stratify(LABEL, np.where(np.arange(3) == LABEL[:, None], 0.98, 0.01))


def sampled(truth, size, seed=0, picked=()):
    counted = ~EVERYONE
    counted[random_order(STRATA, EVERYONE, ~EVERYONE, seed)[:size]] = True
    is_reviewed = counted.copy()
    is_reviewed[list(picked)] = True
    answer = np.where(is_reviewed, truth, UNREVIEWED)
    return Evidence(STRATA.stratum, counted, answer, np.where(answer >= -1, answer, LABEL))


def overlooking(destroyed):
    return np.where(np.arange(BUILDINGS) < destroyed, 2, LABEL)


@pytest.mark.parametrize("truth", [overlooking(12), overlooking(25), overlooking(200), (LABEL + 1) % 3])
def test_intervals_hold_the_truth_although_the_model_is_sure_and_wrong(truth):
    found = [totals(sampled(truth, 100, seed), 3) for seed in range(300)]
    for label, true in enumerate(np.bincount(truth)):
        assert np.mean([each[label].low <= true <= each[label].high for each in found]) >= 0.92
        assert np.mean([each[label].value for each in found]) == pytest.approx(true, abs=6)


def test_a_sample_with_no_error_still_allows_for_some():
    destroyed = totals(sampled(LABEL, 100), 3)[2]
    assert destroyed.low < destroyed.value == 80
    assert 100 < destroyed.high < 120


@given(st.integers(0, 1000), st.integers(1, BUILDINGS), st.integers(0, 300), st.integers(0, BUILDINGS))
def test_an_interval_never_contradicts_the_reviews(seed, size, overlooked, picked):
    evidence = sampled(overlooking(overlooked), size, seed, range(picked))
    unknown = np.sum(evidence.answer == UNREVIEWED)
    for label, total in enumerate(totals(evidence, 3)):
        known = np.sum(evidence.answer == label)
        assert known <= total.low <= total.value <= total.high <= known + unknown


def test_intervals_close_on_the_truth():
    found = [totals(sampled(overlooking(50), size), 3)[2] for size in (30, 150, 600, 950, BUILDINGS)]
    widths = [total.high - total.low for total in found]
    assert widths == sorted(widths, reverse=True)
    assert (found[-1].low, found[-1].value, found[-1].high) == (130, 130, 130)


def test_cannot_tell_widens_and_hides_nothing():
    truth = overlooking(100)
    plain = totals(sampled(truth, 150), 3)[2]
    hidden = totals(sampled(np.where(np.arange(BUILDINGS) < 100, UNTOLD, truth), 150), 3)[2]
    assert hidden.high == plain.high
    assert hidden.low < plain.low


def test_hand_picked_corrections_are_not_extrapolated():
    truth = overlooking(100)
    assert totals(sampled(truth, 150, picked=range(20)), 3) == totals(sampled(truth, 150), 3)


def test_buildings_outside_every_stratum_are_counted_or_left_open():
    evidence = Evidence(
        np.full(4, NO_STRATUM), np.zeros(4, bool), np.array([2, -1, UNTOLD, UNREVIEWED]), np.array([2, -1, 0, 2])
    )
    assert [(total.low, total.value, total.high) for total in totals(evidence, 3)] == [(0, 1, 2), (0, 0, 2), (1, 2, 3)]


def test_the_counted_reviews_stand_for_every_building():
    assert weights(sampled(LABEL, 100, picked=range(50))).sum() == pytest.approx(BUILDINGS)


def test_every_first_part_of_the_order_is_spread_by_the_rates():
    order = random_order(STRATA, EVERYONE, ~EVERYONE, seed=3)
    assert sorted(order) == list(range(BUILDINGS))
    for size in 20, 77, 300:
        expected = np.bincount(STRATA.stratum, STRATA.rate) * size / BUILDINGS
        assert np.bincount(STRATA.stratum[order[:size]]) == pytest.approx(expected, abs=2)
