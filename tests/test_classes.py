import json

import pytest

from geodet.classes import NOT_ASSESSED, NOT_DETECTED, Classes, Meaning
from geodet.errors import InputError

BLUE, YELLOW, RED = "#56b4e9", "#f0c808", "#d7301f"


@pytest.mark.parametrize(
    "mildest_first",
    [
        ["undamaged", "damaged", "destroyed"],
        ["no-damage", "minor-damage", "major-damage", "destroyed"],
        ["Unaffected", "AFFECTED", "Minor", "Major", "Destroyed "],
        ["No visible damage", "Possibly damaged", "Damaged", "Destroyed"],
        ["No_Visible_Damage", "Possible Damage", "Moderate Damage", "Severe Damage", "Destroyed"],
        ["0_NoDamage", "Building-Minor-Damage", "destroyed building"],
    ],
)
def test_known_names_are_ranked_and_coloured_in_whatever_order_a_model_has_them(mildest_first):
    classes = Classes.of(sorted(mildest_first))
    assert classes.by_severity == mildest_first
    assert classes.worst_first == mildest_first[:0:-1]
    assert classes.colours[mildest_first[0]] == BLUE
    assert classes.colours[mildest_first[-1]] == RED
    assert len(set(classes.colours.values())) == len(mildest_first)


def test_every_ground_class_is_damage():
    classes = Classes.of(["debris", "collapse", "spalling", "crack"])
    assert classes.worst_first == ["collapse", "debris", "spalling", "crack"]


def test_unknown_names_have_no_order_and_no_colour_of_a_grade():
    classes = Classes.of(["kaputt", "heil"])
    assert classes.worst_first == []
    assert not classes.is_damage("kaputt")
    assert classes.may_be_damage("kaputt")
    assert not {BLUE, YELLOW, RED} & set(classes.colours.values())


def test_an_order_gives_unknown_names_their_meaning():
    classes = Classes.of(["kaputt", "pool", "heil", "Dach ab"], ["Heil", " dach_ab", "kaputt"])
    assert classes.by_severity == ["heil", "Dach ab", "kaputt", "pool"]
    assert classes.worst_first == ["kaputt", "Dach ab"]
    assert [classes.colours[name] for name in ("heil", "Dach ab", "kaputt")] == [BLUE, YELLOW, RED]


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["rubble"], ["rubble"]),
        (["minor", "gone"], ["minor", "gone"]),
        (["tarp", "gone"], ["undamaged", "tarp", "gone"]),
    ],
)
def test_every_class_can_be_damage(names, order):
    classes = Classes.of(names, order)
    assert classes.names == names
    assert classes.worst_first == names[::-1]


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ("undamaged,tarpp,destroyed", "`tarpp` is not a class"),
        ("undamaged,tarp,tarp,destroyed", "twice"),
        ("destroyed,tarp,undamaged", "ranks `undamaged` as damage"),
        ("undamaged,tarp", "leaves out `destroyed`"),
    ],
)
def test_a_wrong_order_is_refused(order, cause):
    with pytest.raises(InputError, match=cause):
        Classes.of(["undamaged", "tarp", "destroyed"], order.split(","))


def test_rank_grows_with_the_harm_that_may_be_reported():
    names = [NOT_ASSESSED, NOT_DETECTED, "no-damage", "flooded", "minor-damage", "destroyed"]
    backwards = names[::-1]
    assert sorted(backwards, key=Classes.of([]).rank) == names


def test_classes_survive_json():
    classes = Classes.of(["b", "a", "c"], ["a", "b"]).including(NOT_DETECTED, NOT_ASSESSED)
    again = Classes.from_json(json.loads(json.dumps(classes.to_json())))
    assert again == classes
    assert again.names == ["b", "a", "c", NOT_DETECTED, NOT_ASSESSED]


def test_a_union_keeps_what_any_model_says_of_a_name():
    both = Classes.union([Classes.of(["ok", "gone"], ["ok", "gone"]), Classes.of(["gone", "damaged"])])
    assert both.meaning("gone") == Meaning(1, damage=True)
    assert both.by_severity == ["ok", "damaged", "gone"]
