import json

import numpy as np

from geodet.event.learning import learn
from geodet.event.lessons import Examples
from geodet.event.refit import Answers, refit
from geodet.event.samples import draw
from tests.estimates.reviewer import answer, classes_of, estimate, opened, review
from tests.event import made
from tests.publish.made import CLASSES, houses

DAMAGE = [False, True, True]


def wrong(out, truth, column="class"):
    table = opened(out).buildings.table
    return np.flatnonzero(table[column] != classes_of(truth, table["building_id"]))


def test_a_lesson_regrades_the_unreviewed_keeps_the_estimate_and_is_undone(out, truth):
    answer(out, draw(opened(out), 80, seed=1), truth)
    before = opened(out).buildings.table
    mistakes = len(wrong(out, truth))
    intervals = estimate(out)

    learnt = json.loads(review("learn", out, "--json"))
    after = opened(out).buildings.table
    assert learnt["applied"] and learnt["after"] > learnt["before"]
    assert learnt["changed"] == (after["class"] != before["class"]).sum()
    assert len(wrong(out, truth)) < mistakes * 0.6
    assert after["model_class"].equals(before["model_class"])
    assert estimate(out) == intervals
    assert "learnt already" in review("learn", out)

    review("learn", out, "--undo")
    assert opened(out).buildings.table.equals(before)
    assert "no lesson" in review("learn", out, "--undo")


def test_a_lesson_carries_over_to_later_runs_of_the_same_grader_alone(tmp_path):
    def deliver(name, east_m):
        boxes = houses(60, 25) + np.array([east_m, 0] * 2)
        embeddings = np.random.default_rng(east_m).normal(size=(60, 128))
        return made.quick_run(tmp_path, name, boxes, "undamaged", (east_m, 0, east_m + 300, 300), embeddings=embeddings)

    deliver("one", 0)
    answer(tmp_path, draw(opened(tmp_path), 30, seed=0), "damaged")
    assert learn(opened(tmp_path)).changed == 30
    deliver("two", 400)
    item = deliver("other", 800).path / "item.json"
    item.write_text(item.read_text().replace("1" * 64, "2" * 64))
    table = opened(tmp_path).buildings.table
    runs = dict(list(table.groupby("run_id")))
    assert set(runs["one"]["class"]) == {"damaged"}
    assert set(runs["two"]["graded_by"]) == {"lesson"}
    assert (runs["two"]["p_damaged"] > 2 * runs["two"]["model_p_damaged"]).all()
    assert set(runs["other"]["graded_by"]) == {"model"}


def test_a_lesson_of_the_first_format_grades_as_it_did(tmp_path):
    made.quick_run(tmp_path, "one", houses(2, 25), ["undamaged", "destroyed"], embeddings=np.ones((2, 2)))
    zeros = [[0, 0, 0]] * 2
    weights = {"bias": [0, 1, 0], "of_grader": np.eye(3).tolist(), "of_embedding": zeros, "of_looks": zeros}
    figures = {"learnt_at": "2011-05-24T09:00:00Z", "reviews": 60, "before": 0.6, "after": 0.7}
    lesson = {"classes": CLASSES, "latitude": 37, "grids": [], "favour": [1, 3, 4], **weights, **figures}
    stored = {"format_version": 1, "since": figures["learnt_at"], "lessons": {"1" * 64: lesson}}
    (tmp_path / "storm/lessons").mkdir()
    (tmp_path / "storm/lessons/0001.json").write_text(json.dumps(stored))
    assert opened(tmp_path).buildings.table["class"].tolist() == ["damaged", "destroyed"]


def test_a_class_that_the_event_lacks_is_given_to_no_building():
    random = np.random.default_rng(0)
    probability = random.dirichlet([12, 6, 1], 300)
    examples = Examples(np.zeros(300, int), probability, random.normal(size=(300, 128)), random.random((300, 2)) / 50)
    is_flooded = examples.lonlat[:60, 0] < 0.01
    fit = refit(examples, Answers(np.arange(60), is_flooded.astype(int), np.ones(60, bool)), CLASSES, DAMAGE)
    assert not fit.objection
    assert set(fit.layer.regrade(examples)[0]) == {0, 1}


def test_with_no_gain_nothing_changes(out, truth):
    assert "needs 10 reviews" in review("learn", out)
    agreeing = opened(out).buildings.table[["building_id", "class"]]
    answer(out, draw(opened(out), 60, seed=1), agreeing)
    assert "no gain" in review("learn", out)
    assert not (out / "storm/lessons").exists()


def test_corrections_alone_do_not_teach_that_the_model_is_always_wrong(out, truth):
    answer(out, wrong(out, truth, "model_class")[:60], truth, "picked")
    assert "mostly corrections" in review("learn", out)
    answer(out, draw(opened(out), 60, seed=1), truth)
    mistakes = len(wrong(out, truth))
    assert learn(opened(out)).applied
    assert len(wrong(out, truth)) < mistakes


def test_runs_with_no_grader_learn_nothing(tmp_path):
    made.quick_run(tmp_path, "one", houses(20, 25), "undamaged")
    assert "no run here kept" in review("learn", tmp_path)


def test_answers_at_random_are_not_learnt():
    for seed in range(8):
        random = np.random.default_rng(seed)
        probability = random.dirichlet([8, 1, 1], 300)
        examples = Examples(
            probability.argmax(axis=1), probability, random.normal(size=(300, 128)), random.random((300, 2)) / 50
        )
        answers = Answers(np.arange(60), random.integers(0, 3, 60), np.ones(60, bool))
        assert refit(examples, answers, CLASSES, DAMAGE).objection
