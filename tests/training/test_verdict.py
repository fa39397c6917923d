import pytest

from geodet.classes import Classes
from geodet.labels.names import counterpart
from geodet.training.verdict import Comparison, Scores


@pytest.mark.parametrize(
    ("before", "after", "steps", "starts"),
    [
        ({"a": 0.3, "b": 0.3}, {"a": 0.5, "b": 0.3}, 300, []),
        ({"a": 0.3, "b": 0.3}, {"a": 0.5, "b": 0.3}, 12, ["Hardly trained"]),
        ({"a": 0.3, "b": 0.3}, {"a": 0.305, "b": 0.3}, 300, ["No better than swift"]),
        ({"a": 0.3, "b": 0.3}, {"a": 0.25, "b": 0.3}, 300, ["Worse than swift on"]),
        ({"a": 0.3, "b": 0.08}, {"a": 0.9, "b": 0.0}, 300, ["Worse than swift at `b`"]),
        ({"a": 0.3}, {"a": 0.5}, 300, ["`b` is not measured"]),
        ({"a": 0.3}, {"a": 0.3, "b": 0.6}, 300, []),
        ({"a": 0.3}, {"a": 0.25, "b": 0.6}, 300, ["Worse than swift on"]),
        ({}, {"a": 0.3, "b": 0.0}, 300, ["Does not find `b`"]),
    ],
)
def test_what_is_no_gain_is_said(before, after, steps, starts):
    counts = {"a": 50, "b": 5}
    warnings = Comparison("swift", "AP", Scores(before, 0.5), Scores(after, 0.5), counts, counts, steps, 300).warnings
    assert len(warnings) == len(starts)
    assert all(map(str.startswith, warnings, starts))


def test_a_class_starts_from_the_known_one_that_means_the_same():
    model = Classes.of(["undamaged", "damaged", "destroyed"])
    names = ["no-damage", "Affected", "Severe Damage", "Collapsed", "tarpaulin"]
    assert [counterpart(name, model) for name in names] == ["undamaged", "damaged", "damaged", "destroyed", None]
