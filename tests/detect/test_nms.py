import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.merge import suppress
from geodet.boxes import iou


def by_definition(xyxy, score, max_iou):
    kept = []
    for box in np.argsort(-score, kind="stable"):
        if not (iou(xyxy[box], xyxy[kept]) > max_iou).any():
            kept.append(box)
    return kept


@given(st.integers(0, 999), st.integers(0, 600), st.sampled_from([3, 60, 900]), st.sampled_from([0, 0.3, 0.5, 0.8]))
def test_agrees_with_the_definition_from_scattered_to_piled(seed, count, side, max_iou):
    random = np.random.default_rng(seed)
    corner = random.uniform(-side, side, (count, 2))
    xyxy = np.hstack([corner, corner + random.lognormal(3, 0.8, (count, 2))]).round()
    score = random.random(count).round(2)
    assert suppress(xyxy, score, max_iou).tolist() == by_definition(xyxy, score, max_iou)


def test_a_beaten_box_beats_no_other():
    xyxy = np.arange(1000.0)[:, None] * [3, 0, 3, 0] + [0, 0, 10, 10]
    assert suppress(xyxy, np.linspace(1, 0, 1000), 0.5).tolist() == list(range(0, 1000, 2))


@pytest.mark.parametrize("spread", [0, 10])
def test_a_pile_needs_little_memory(spread):
    random = np.random.default_rng(0)
    xyxy, score = random.uniform(0, spread, (30_000, 4)) + np.array([0, 0, 40, 40]), random.random(30_000)
    tracemalloc.start()
    kept = suppress(xyxy, score, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kept[0] == score.argmax()
    assert len(kept) < 10
    assert peak < 50e6
