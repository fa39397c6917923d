"""What the review log holds: a person's answer about a building, and the taking back of one."""

import unicodedata
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from geodet.classes import CANNOT_TELL, NOT_A_BUILDING, spelling_key
from geodet.errors import InputError
from geodet.event.visits import Picture, latest_over
from geodet.lonlat import DECIMALS, Shapes, conform, middles
from geodet.publish.damage import DAMAGE
from geodet.publish.folder import RunFolder

Drawn = Literal["sample", "doubtful", "conflicts", "picked", "import", "added"]
VOUCHED = "review"
"""The `found_in` of a building that only a person vouches for."""
LONGEST_NAME = 100
_ADDED = "added-"
"""Begins the id of a building that a person added."""
_FURTHEST_DEGREES = 0.5


def _now() -> datetime:
    """To the millisecond, which is what the layers hold."""
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


def _new_id() -> str:
    return uuid.uuid4().hex


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    at: AwareDatetime
    reviewer: str


class Review(_Entry):
    kind: Literal["review"] = "review"
    answer: str
    """A class, `not_a_building` or `cannot_tell`."""
    drawn: Drawn
    """How the building came before the person."""
    building_id: str
    detection_id: str | None = None
    found_in: str | None = None
    outline: str | None = None
    """As WKT, in longitude and latitude."""
    model_class: str | None = None
    grader: str | None = None
    """The SHA-256 of the model that gave `model_class`."""
    run_id: str | None = None
    scene: str | None = None
    """With `scene_id` and `captured`, the picture that the building was graded in."""
    scene_id: str | None = None
    captured: AwareDatetime | None = None

    @property
    def is_of_added_building(self) -> bool:
        return self.building_id.startswith(_ADDED)


class Undo(_Entry):
    kind: Literal["undo"] = "undo"
    review: str

    @classmethod
    def of(cls, review_id: str, reviewer: str) -> Self:
        """Its id follows from the review's, so that the log takes it only once."""
        return cls(id=f"undo:{review_id}", at=_now(), reviewer=checked_reviewer(reviewer), review=review_id)


Record = Annotated[Review | Undo, Field(discriminator="kind")]


def checked_reviewer(name: str) -> str:
    name = " ".join(name.split())
    if not name or len(name) > LONGEST_NAME or any(unicodedata.category(mark) in ("Cc", "Cs") for mark in name):
        raise InputError("reviewer", "is not a name", f"Give one of 1 to {LONGEST_NAME} printable characters")
    return name


def possible_answers(grades: Sequence[str]) -> list[str]:
    return [*grades, NOT_A_BUILDING, CANNOT_TELL]


def checked_answer(text: str, grades: Sequence[str]) -> str:
    """The answer that `text` spells."""
    answers = possible_answers(grades)
    if text in answers:
        return text
    for answer in answers:
        if spelling_key(answer) == spelling_key(text):
            return answer
    raise InputError(f"`{text[:LONGEST_NAME]}`", "is not an answer", f"Use one of: {', '.join(answers)}")


def reviews_of(
    folder: Path,
    buildings: GeoDataFrame,
    answers: str | Sequence[str],
    reviewer: str,
    drawn: Drawn = "picked",
    ids: Sequence[str | None] | None = None,
) -> list[Review]:
    """A review of each of some standing buildings of the collection in `folder`."""
    shared = {"at": _now(), "reviewer": checked_reviewer(reviewer), "drawn": drawn}
    origin_of = cache(lambda run_id: _origin(folder, run_id))
    names = ["building_id", "detection_id", "found_in", "model_class", "run_id", "scene", "datetime"]
    columns = buildings.reindex(columns=names)
    plain = pd.DataFrame(columns).astype(object).where(columns.notna(), None)
    rows: list[Any] = plain.rename(columns={"datetime": "captured"}).to_dict("records")
    each_answer = [answers] * len(rows) if isinstance(answers, str) else answers
    each_id = [None] * len(rows) if ids is None else ids
    outlines = _texts(buildings.geometry.to_numpy())
    found = []
    for row, answer, name, outline in zip(rows, each_answer, each_id, outlines, strict=True):
        grader, scene_ids = origin_of(row["run_id"])
        seen = {"outline": outline, "grader": grader, "scene_id": scene_ids.get(row["scene"])}
        found.append(Review(id=name or _new_id(), answer=answer, **shared, **row, **seen))
    return found


def added_building(
    outline: shapely.Geometry, answer: str, reviewer: str, id: str | None = None, pictures: Sequence[Picture] = ()
) -> Review:
    """A building that the model missed. It was seen in the latest of the collection's `pictures` that shows it."""
    if answer in (NOT_A_BUILDING, CANNOT_TELL):
        raise InputError(f"`{answer}`", "cannot be the class of a building that is added", "Give it a grade")
    name = id or _new_id()
    outlines = conform(np.array([outline]))
    middle = middles(shapely.bounds(outlines))
    (picture,) = latest_over(pictures, middle)
    if picture is None:
        _check_is_near(pictures, *middle[0])
    seen: dict[str, Any] = {}
    if picture:
        seen = {"run_id": picture.run_id, "scene": picture.visit.name, "scene_id": picture.visit.scene_id or None}
        seen["captured"] = picture.captured
    return Review(
        id=name,
        at=_now(),
        reviewer=checked_reviewer(reviewer),
        answer=answer,
        drawn="added",
        building_id=_ADDED + uuid.uuid5(uuid.NAMESPACE_OID, name).hex[:16],
        outline=_texts(outlines)[0],
        **seen,
    )


def _check_is_near(pictures: Sequence[Picture], lon: float, lat: float) -> None:
    """A building may be known from the ground, beside the imagery. One far away is a slip, and would be counted."""
    grounds = np.array([picture.visit.ground for picture in pictures if not picture.visit.ground.is_empty], object)
    points = shapely.points([(lon + turn, lat) for turn in (-360, 0, 360)])
    if len(grounds) and shapely.distance(grounds[:, None], points).min() > _FURTHEST_DEGREES:
        where = f"the building added at longitude {lon:.5f}, latitude {lat:.5f}"
        raise InputError(where, "is far from all the collection's imagery", "Check its CRS, and give longitude first")


def outlines_of(reviews: Sequence[Review]) -> Shapes:
    return shapely.from_wkt(np.array([review.outline for review in reviews], object), on_invalid="ignore")


def _texts(shapes: Shapes) -> list[str | None]:
    return shapely.to_wkt(shapes, rounding_precision=DECIMALS).tolist()


def _origin(folder: Path, run_id: str | None) -> tuple[str | None, dict[str, str | None]]:
    """A run's grader, and the ids of its scenes. An answer is worth keeping even if the run has just been removed."""
    if run_id:
        with suppress(*DAMAGE):
            run = RunFolder(folder / run_id)
            grader = run.grader_sha256 or run.properties["geodet:model_sha256"]
            scenes = [
                row for batch in run.layer("coverage").batches(["scene", "scene_id"]) for row in batch.to_pylist()
            ]
            return grader, {row["scene"]: row["scene_id"] for row in scenes}
    return None, {}
