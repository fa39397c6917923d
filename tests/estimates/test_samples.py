"""Samples stay valid through all that can happen to a collection."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from geodet.errors import InputError
from geodet.event.estimates import Validation, is_estimable
from geodet.event.log import undo
from geodet.event.queues import Progress, Queues
from geodet.event.samples import draw, read_draws
from tests.estimates.reviewer import answer, estimate, opened
from tests.event import made
from tests.publish.made import houses


def holds(found, classes):
    true = classes.value_counts()
    return all(total.low <= true.get(name, 0) <= total.high for name, total in found.totals.items())


def test_there_is_no_estimate_until_a_sample_is_reviewed(out, truth):
    assert estimate(out) is None
    answer(out, range(50), truth, "picked")
    rows = draw(opened(out), 100, seed=1)
    assert rows.min() >= 50
    answer(out, rows[:2], truth, "picked")
    assert estimate(out) is None

    answer(out, rows[2:], truth)
    found = estimate(out)
    assert (found.sampled, found.buildings, found.unvalidated) == (100, 600, 0)
    assert holds(found, truth["class"])


def test_a_sample_counts_up_to_its_first_unanswered_row(out, truth):
    rows = draw(opened(out), 60, seed=1)
    answer(out, np.delete(rows, 25), truth)
    assert estimate(out).sampled == 25
    (last,) = answer(out, rows[[25]], "cannot_tell")
    assert (estimate(out).sampled, estimate(out).cannot_tell) == (60, 1)
    undo(out / "storm", last.id, "Ann")
    assert estimate(out).sampled == 25


def test_a_sample_is_repeated_until_answered_and_then_enlarged(out, truth):
    first = draw(opened(out), 40, seed=1)
    assert draw(opened(out), 90)[:40].tolist() == first.tolist()
    answer(out, first, truth)
    narrow = estimate(out).totals["destroyed"]
    more = draw(opened(out), 10_000)
    assert len(more) == 560
    answer(out, more, truth)
    whole = estimate(out).totals["destroyed"]
    assert narrow.low < narrow.high
    assert whole.low == whole.high == (truth["class"] == "destroyed").sum()
    assert len(draw(opened(out), 5)) == 0


def test_another_seed_begins_another_sample_and_both_count(out, truth):
    one = draw(opened(out), 30, seed=1)
    other = draw(opened(out), 30, seed=2)
    assert set(one) != set(other)
    answer(out, one, truth)
    assert estimate(out).sampled == 30
    answer(out, other, truth)
    assert estimate(out).sampled == len({*one, *other})


def test_two_people_who_draw_at_once_share_one_sample(out):
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda event: draw(event, 30), [opened(out), opened(out)])
    assert one.tolist() == other.tolist()
    assert len(read_draws(out / "storm").pools) == 1


def test_a_new_delivery_is_unvalidated_until_the_sample_reaches_it(out, truth):
    answer(out, draw(opened(out), 120, seed=1), truth)
    before = estimate(out)
    made.quick_run(out, "east", houses(100, 25) + np.array([5000, 0] * 2), "undamaged", ground=(5000, 0, 5300, 300))
    after = estimate(out)
    assert (after.unvalidated, after.validated) == (100, before.totals)
    assert after.totals["destroyed"].high == before.totals["destroyed"].high + 100
    assert "unvalidated" in after.sentence

    rows = draw(opened(out), 15)
    assert set(opened(out).buildings.table["run_id"][rows]) == {"east"}
    answer(out, rows, "destroyed")
    assert estimate(out).unvalidated == 0
    assert estimate(out).totals["destroyed"].value == before.totals["destroyed"].value + 100


def test_a_sample_follows_a_rerun_but_not_a_later_picture(tmp_path):
    boxes = houses(100, 25)
    first = made.quick_run(tmp_path, "one", boxes, ["undamaged", "destroyed"], scene_id="picture")
    answer(tmp_path, draw(opened(tmp_path), 30, seed=0), "damaged")
    before = estimate(tmp_path)
    made.quick_run(tmp_path, "two", boxes[::-1] + 1, "undamaged", scene_id="picture")
    assert estimate(tmp_path) == before
    shutil.rmtree(first.path)
    assert estimate(tmp_path) == before

    made.quick_run(tmp_path, "later", boxes, "destroyed", day=3)
    assert estimate(tmp_path) is None
    assert len(draw(opened(tmp_path), 100)) == 70


def test_the_not_detected_are_sampled_and_the_not_assessed_are_not(tmp_path):
    made.quick_run(
        tmp_path, "one", houses(60, 25), ["undamaged", "not_detected", "not_assessed"], found_in="footprints"
    )
    rows = draw(opened(tmp_path), 60)
    assert opened(tmp_path).buildings.take(rows).table["class"].value_counts().to_dict() == {
        "undamaged": 20,
        "not_detected": 20,
    }
    answer(tmp_path, rows[:20], "destroyed")
    assert (estimate(tmp_path).buildings, estimate(tmp_path).totals["destroyed"].value) == (40, 40)


def test_zones_with_enough_reviews_have_intervals_and_the_model_is_measured(out, truth):
    answer(out, draw(opened(out), 300, seed=1), truth)
    event = opened(out)
    table = event.buildings.table.merge(truth, on="building_id", suffixes=("_shown", ""))
    zones = table["zone"].where(table.index >= 8, "Hamlet")
    by_zone = Validation(event).by_group(zones)
    assert set(by_zone) == {"Ward 1", "Ward 2", "Ward 3"}
    assert holds(by_zone["Ward 3"], table["class"][zones == "Ward 3"])

    hits = ((table["class"] == "destroyed") & (table["model_class"] == "destroyed")).sum()
    measured = Validation(event).accuracy()["destroyed"]
    assert measured.precision == pytest.approx(hits / (table["model_class"] == "destroyed").sum(), abs=0.1)
    assert measured.recall == pytest.approx(hits / (table["class"] == "destroyed").sum(), abs=0.1)


def test_a_filter_on_what_reviews_change_has_no_interval():
    assert is_estimable("building = 'class' AND model_class = 'destroyed'")
    assert not is_estimable("building = 'house' AND class = 'destroyed'")
    assert not is_estimable('{"op": ">", "args": [{"property": "p_damaged"}, 0.5]}')


def test_a_damaged_sample_is_named(out):
    draw(opened(out), 5)
    (out / "storm/samples/0001.json").write_text("{")
    with pytest.raises(InputError, match=r"0001\.json: is damaged"):
        estimate(out)


def test_the_queues_of_the_sample_and_of_doubt(out, truth):
    rows = draw(opened(out), 20, seed=1)
    answer(out, rows[:5], truth)
    event = opened(out)
    table = event.buildings.table
    queues = Queues(event)
    assert [each.building_id for each in queues.waiting("sample", 3)] == table["building_id"][rows[5:8]].tolist()
    assert queues.progress("sample") == Progress(5, 15)
    assert [queues.is_in_sample(name) for name in table["building_id"][rows[4:6]]] == [False, True]
    assert table["score"][queues.rows("doubtful", 10)].tolist() == sorted(table["score"])[:10]


def test_conflicts_wait_until_they_are_reviewed(tmp_path):
    boxes = houses(4, 100)
    ids = ["downgraded", "disputed", "surveyed", "plain"]
    made.quick_run(tmp_path, "one", boxes, ["destroyed", "undamaged", "undamaged", "undamaged"], ids=ids)
    made.review(tmp_path, "disputed", "undamaged")
    made.quick_run(tmp_path, "two", boxes, ["undamaged", "destroyed", "undamaged", "undamaged"], ids=ids, day=3)
    levels = pd.Series({"surveyed": "severe", "plain": "slight"})
    reasons = {each.building_id: each.why for each in Queues(opened(tmp_path), levels).waiting("conflicts", 9)}
    assert set(reasons) == set(ids[:3])
    assert reasons["downgraded"] == "Earlier imagery showed it destroyed, and it is now undamaged."

    for name in reasons:
        made.review(tmp_path, name, "undamaged", drawn="conflicts")
    assert Queues(opened(tmp_path), levels).progress("conflicts") == Progress(3, 0)
