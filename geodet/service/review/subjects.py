"""A building that is put before a reviewer, with all that its pictures and its review will need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from geopandas import GeoDataFrame

from geodet.event.samples import SAMPLE
from geodet.service.review.documents import Building, Grade, HoldingReview, Queue
from geodet.service.review.places import Place
from geodet.service.review.snapshot import Snapshot

COLUMNS = [
    *("building_id", "detection_id", "found_in", "run_id", "scene", "datetime", "zone", "area_m2"),
    *("class", "score", "model_class", "review_id", "answer", "reviewer", "reviewed_at"),
]


@dataclass(frozen=True)
class Subject:
    building: Building
    row: GeoDataFrame
    """As it stood when it was shown, which is what the review records."""
    grades: Sequence[str]

    @property
    def place(self) -> Place:
        return Place(self.building.lon, self.building.lat, self.building.size_m)


def read_subjects(snapshot: Snapshot, reasons: dict[str, str | None], queue: Queue | None = None) -> dict[str, Subject]:
    """Those of the buildings that stand and have an outline. `reasons` says, by their ids, why each is in the queue."""
    subjects = {}
    for piece in snapshot.event.find(reasons).pieces(COLUMNS):
        rows: Sequence[Any] = piece.astype(object).where(piece.notna(), None).to_dict("records")
        for position, row in enumerate(rows):
            if not row["geometry"]:
                continue
            building_id = row["building_id"]
            building = _described(row, queue, reasons[building_id])
            if snapshot.queues.is_in_sample(building_id):
                building = building.model_copy(update={"queue": SAMPLE, "grade": None, "why": None})
            subjects[building_id] = Subject(building, piece.iloc[[position]], snapshot.event.grades)
    return subjects


def _described(row: dict[str, Any], queue: Queue | None, why: str | None) -> Building:
    place = Place.of(row["geometry"])
    review = None
    if row["review_id"]:
        review = HoldingReview.model_validate(row | {"id": row["review_id"], "class": row["answer"]})
    return Building(
        building_id=row["building_id"],
        queue=queue,
        grade=Grade.model_validate(row),
        review=review,
        why=why,
        lon=place.lon,
        lat=place.lat,
        size_m=place.size_m,
        rings_m=place.rings_m(row["geometry"]),
        area_m2=row["area_m2"],
        zone=row["zone"],
        run_id=row["run_id"],
        scene=row["scene"],
        captured=row["datetime"],
    )
