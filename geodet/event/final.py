"""The one rule for a building's final class: a review outranks a lesson, which outranks the run.

The files and the index both ask it. Which sighting stands has been settled before, from the runs alone.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import shapely

from geodet.classes import CANNOT_TELL, NOT_A_BUILDING, NOT_ASSESSED, NOT_DETECTED, Classes
from geodet.detect.visits import CAPTURE_GAP_S, Visit
from geodet.event.following import grouped
from geodet.event.reviews import VOUCHED, Review, outlines_of
from geodet.event.visits import Picture, latest_over
from geodet.lonlat import middles
from geodet.publish.fields import UNMATCHED
from geodet.vectors.sizes import areas_m2

MODEL = "model"
LESSON = "lesson"
REVIEW = "review"
"""The three values of `graded_by`."""
Values = dict[str, Any]


@dataclass(frozen=True)
class Unreviewed:
    """A standing sighting as its run, and then any lesson, graded it."""

    building_id: str
    grade: str
    score: float | None
    graded_by: str
    found_in: str
    visit: Visit | None


def final(building: Unreviewed, reviews: Sequence[Review], classes: Classes) -> Values:
    """The columns that reviews bear on, given all of a building's, oldest first. There may be none."""
    values: Values = {
        "class": building.grade,
        "score": building.score,
        "graded_by": building.graded_by,
        "found_in": building.found_in,
        "conflict": False,
        **dict.fromkeys(("reviewer", "reviewed_at", "answer", "review_id")),
    }
    if not reviews:
        return values
    review, disputed = _holding(reviews, building.building_id, classes)
    values |= {"reviewer": review.reviewer, "reviewed_at": review.at, "answer": review.answer, "review_id": review.id}
    if review.answer == CANNOT_TELL:
        return values
    values |= {"class": review.answer, "score": 1.0, "graded_by": REVIEW}
    if building.found_in == UNMATCHED and review.answer != NOT_A_BUILDING:
        values["found_in"] = VOUCHED
    is_news = all(_is_later_picture(building.visit, each) for each in reviews)
    values["conflict"] = disputed or (is_news and _disagrees(building.grade, review.answer, classes))
    return values


def left_behind(
    lost: Sequence[Review], pictures: Callable[[], Sequence[Picture]], classes: Classes
) -> list[tuple[Values, list[Review]]]:
    """A person's answer is never lost: a building that one graded, and that no run finds, stands by its reviews.

    Each has the outline that was last reviewed, and the scene of the latest picture of its place.
    """
    groups = defaultdict(list)
    for review, building in zip(lost, grouped(lost).tolist(), strict=True):
        groups[building].append(review)
    graded = [group for group in groups.values() if {each.answer for each in group} - {NOT_A_BUILDING, CANNOT_TELL}]
    if not graded:
        return []
    outlines = outlines_of([group[-1] for group in graded])
    shown_in = latest_over(pictures(), middles(shapely.bounds(outlines)))

    found = []
    for group, outline, area_m2, picture in zip(graded, outlines, areas_m2(outlines), shown_in, strict=True):
        last = group[-1]
        building = Unreviewed(last.building_id, NOT_DETECTED, None, MODEL, VOUCHED, picture.visit if picture else None)
        values = final(building, group, classes) | _seen_in(picture)
        values |= {"building_id": last.building_id, "model_class": last.model_class, "evidence": REVIEW}
        values |= {"area_m2": round(float(area_m2), 1) if outline else None, "geometry": outline}
        found.append((values, group))
    return found


def _seen_in(picture: Picture | None) -> Values:
    if picture is None:
        return dict.fromkeys(("run_id", "scene", "datetime"))
    return {"run_id": picture.run_id, "scene": picture.visit.name, "datetime": picture.captured}


def _holding(reviews: Sequence[Review], building_id: str, classes: Classes) -> tuple[Review, bool]:
    """The review that holds, and whether it is disputed.

    The latest class holds. Where buildings that were reviewed apart have become one, the worst of their classes holds,
    until a person has looked at the whole.
    """
    decisive = [review for position, review in enumerate(reviews) if _gives_a_class(review, reviews[position:])]
    if not decisive:
        return reviews[-1], False
    if decisive[-1].building_id == building_id or len({review.answer for review in decisive}) == 1:
        return decisive[-1], False
    latest_of_each = dict(zip(grouped(decisive).tolist(), decisive, strict=True)).values()
    worst = max(latest_of_each, key=lambda review: (classes.rank(review.answer), review.at))
    differ = len({review.answer for review in latest_of_each}) > 1
    return worst, differ and reviews[-1].building_id != building_id


def _gives_a_class(review: Review, from_then_on: Sequence[Review]) -> bool:
    """`cannot_tell` withdraws only what the same person said of the same picture."""
    doubts = [(later.reviewer, later.scene, later.captured) for later in from_then_on if later.answer == CANNOT_TELL]
    return (review.reviewer, review.scene, review.captured) not in doubts


def _is_later_picture(visit: Visit | None, review: Review) -> bool:
    """Than the one that was reviewed. Another picture with no date may be later, so it counts."""
    if visit is None or not visit.name:
        return False
    if review.scene is None:
        return visit.made > review.at.timestamp()
    if visit.scene_id and visit.scene_id == review.scene_id:
        return False
    if visit.captured is not None and review.captured is not None:
        return visit.captured >= review.captured.timestamp() + CAPTURE_GAP_S
    return bool(visit.scene_id and review.scene_id) or visit.name != review.scene


def _disagrees(grade: str, answer: str, classes: Classes) -> bool:
    """A ruin that is no longer seen may have been cleared, but an intact house should still be there."""
    if grade == NOT_DETECTED:
        return answer != NOT_A_BUILDING and not classes.may_be_damage(answer)
    return grade not in (NOT_ASSESSED, answer)
