"""A collection's reviews as labels for `geodet train`."""

import pytest
import shapely

from geodet.errors import InputError
from geodet.labels.drawn import read_drawn
from geodet.labels.reviewed import read_reviewed
from geodet.vectors.read import read_area
from geodet.vectors.source import VectorSource
from tests.event import made

STREET = [(x, 10, x + 10, 20) for x in (10, 35, 60, 250)]


@pytest.mark.parametrize("name", ["storm", "storm/reviews.jsonl"])
def test_only_what_a_person_said_is_a_label_and_neighbours_are_not_background(tmp_path, name):
    made.quick_run(tmp_path, "one", STREET, "undamaged")
    made.review(tmp_path, "one-1", "destroyed")
    made.review(tmp_path, "one-2", "not_a_building")
    reviewed = read_reviewed(VectorSource.of(tmp_path / name), None)
    drawn = read_drawn(reviewed.labels, "class")
    assert drawn.index.tolist() == ["", "destroyed"]
    assert shapely.contains(read_area(reviewed.area), drawn.to_numpy()).all()


def test_a_collection_with_no_reviews_is_refused_and_other_folders_are_not_one(tmp_path):
    made.quick_run(tmp_path, "one", STREET, "undamaged")
    with pytest.raises(InputError, match="has no review"):
        read_reviewed(VectorSource.of(tmp_path / "storm"), None)
    assert read_reviewed(VectorSource.of(tmp_path / "storm/one"), None) is None
