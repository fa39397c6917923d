import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geodet.evaluation.weighing import regress
from geodet.grade.buildings import AFTER, BEFORE, FOOTPRINTS, NONE, from_outlines
from geodet.grade.evidence import weigh
from geodet.grade.looks import look_type
from geodet.grade.neighbours import leaning
from geodet.inference.calibration import log_softmax
from geodet.inference.grader_card import GraderCard

DEGREE = 1 / 111_000
CHIP = {"backbone": "residual", "side": 96, "margin_m": 10}
INTACT, DOUBTFUL, RUINED = (0.9, 0.05, 0.05), (0.48, 0.1, 0.42), (0.05, 0.05, 0.9)


def card(**weighing):
    facts = dict.fromkeys(["name", "weights_sha256", "recipe", "training_data", "licence"], "x")
    classes = ["undamaged", "damaged", "destroyed"]
    return GraderCard(**facts, classes=classes, glance=CHIP, close=CHIP, weighing=weighing)


def house(east_m, north_m=0):
    return shapely.box(*np.array([east_m, north_m, east_m + 10, north_m + 10]) * DEGREE)


def seen(found_in, houses, probabilities, presence=3.0, score=0.6):
    buildings = from_outlines(np.arange(len(houses)).astype(str), found_in, np.array(houses, object))
    buildings["before_score" if found_in == BEFORE else "box_score"] = score
    looks = np.zeros(len(houses), look_type(3))
    looks["glance"] = looks["close"] = np.log(probabilities).reshape(-1, 3)
    looks["presence"] = presence
    looks["ring"] = np.nan
    return buildings, looks


def redraw(looks, row, shape):
    ring = shapely.get_coordinates(shape)
    looks["ring"][row] = ring[-1]
    looks["ring"][row, : len(ring)] = ring


def test_no_buildings_give_no_grades():
    grades = weigh(card(), *seen(AFTER, [], []), None)
    assert grades.probability.shape == (0, 3)
    assert not len(grades.keep)


def test_a_footprint_keeps_its_outline_and_scores_its_class():
    grades = weigh(card(), *seen(FOOTPRINTS, [house(0)], [RUINED]), 0.99)
    assert (grades.label[0], grades.keep[0], grades.outline[0]) == (2, True, None)
    assert grades.score[0] == pytest.approx(0.9)


def test_a_footprint_on_empty_ground_is_kept_without_a_class_unless_a_box_vouches_for_it():
    grades = weigh(card(), *seen(FOOTPRINTS, [house(0), house(50)], [RUINED] * 2, -5, [0, 0.6]), None)
    assert grades.label.tolist() == [NONE, 2]
    assert grades.keep.all()
    assert np.isnan(grades.probability[0]).all()


@pytest.mark.parametrize("found_in", [AFTER, BEFORE])
def test_a_box_that_holds_no_building_is_dropped(found_in):
    doubting = card(**{found_in: {"presence": 1}})
    grades = weigh(doubting, *seen(found_in, [house(0), house(50)], [RUINED] * 2, [3, -3]), None)
    assert grades.keep.tolist() == [True, False]


def test_the_least_score_applies_to_being_there_and_of_that_class():
    buildings, looks = seen(AFTER, [house(0), house(50)], [INTACT, DOUBTFUL])
    grades = weigh(card(), buildings, looks, 0.4)
    np.testing.assert_allclose(grades.score, [0.6 * 0.9, 0.6 * 0.48], rtol=1e-5)
    assert grades.keep.tolist() == [True, False]
    assert weigh(card(), buildings, looks, None).keep.all()


def test_two_boxes_drawn_onto_one_house_are_one_building_and_a_touching_house_is_another():
    buildings, looks = seen(AFTER, [house(-4), house(4), house(12)], [INTACT] * 3, score=[0.5, 0.7, 0.6])
    redraw(looks, 0, house(0))
    redraw(looks, 1, house(0))
    grades = weigh(card(), buildings, looks, None)
    assert grades.keep.tolist() == [False, True, True]
    assert grades.outline[1].equals_exact(house(2), 1e-12)  # Halfway between its box and what was drawn.


@pytest.mark.parametrize(("is_fine", "fine_favour", "label"), [(False, 1, 2), (True, 1, 0), (True, None, 2)])
def test_fine_imagery_may_favour_damage_less(is_fine, fine_favour, label):
    buildings, looks = seen(FOOTPRINTS, [house(0)], [DOUBTFUL])
    looks["fine"] = is_fine
    leaning_card = card(favour={"destroyed": 2}, fine_favour={"destroyed": fine_favour} if fine_favour else {})
    assert weigh(leaning_card, buildings, looks, None).label.tolist() == [label]


def test_a_doubtful_house_leans_to_its_street_and_a_plain_one_does_not():
    street = [house(20 * number) for number in range(7)]
    probabilities = [RUINED, RUINED, DOUBTFUL, RUINED, INTACT, RUINED, RUINED, DOUBTFUL]
    grades = weigh(card(coarse={"neighbours": 0.5}), *seen(FOOTPRINTS, [*street, house(2000)], probabilities), None)
    assert grades.label.tolist() == [2, 2, 2, 2, 0, 2, 2, 0]


@given(seed=st.integers(0, 999), count=st.integers(1, 60))
def test_leaning_follows_the_neighbours_and_never_the_building_itself(seed, count):
    random = np.random.default_rng(seed)
    places = random.uniform(-200, 200, (count, 2))
    probability = random.dirichlet(np.ones(3), count)
    usual = np.array([0.8, 0.15, 0.05])
    lean = leaning(places, probability, np.ones(count), usual, 25)
    np.testing.assert_allclose(np.exp(lean) @ usual, 1)

    order = random.permutation(count)
    np.testing.assert_allclose(
        leaning(places[order], probability[order], np.ones(count), usual, 25), lean[order], 0, 1e-9
    )
    probability[0] = probability[0, ::-1].copy()
    np.testing.assert_allclose(leaning(places, probability, np.ones(count), usual, 25)[0], lean[0], 0, 1e-9)


def test_regression_finds_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    terms = random.normal(size=(4000, 3, 2))
    chances = np.exp(log_softmax(terms @ [1.5, -0.5]))
    truth = (random.random((4000, 1)) > chances.cumsum(1)).sum(1)
    np.testing.assert_allclose(regress(terms, truth, np.zeros(2), 1), [1.5, -0.5], atol=0.1)


@pytest.mark.parametrize(
    ("found_in", "is_fine", "label"), [(AFTER, False, 1), (AFTER, True, 0), (FOOTPRINTS, False, 0)]
)
def test_the_detector_votes_on_what_it_found_as_far_as_its_boxes_are_trusted(found_in, is_fine, label):
    buildings, looks = seen(found_in, [house(0)], [(0.68, 0.3, 0.02)])
    buildings["box_label"] = 1
    looks["fine"] = is_fine
    grades = weigh(card(coarse={"box": 1}, fine={"box": 0.3}), buildings, looks, None)
    assert grades.label.tolist() == [label]
    assert grades.probability.sum() == pytest.approx(1)
