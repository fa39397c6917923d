"""Puts a file's answers in the review log: all or none, and each only once."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import shapely

from geodet.event.answered import read_answers
from geodet.event.edits import read_edits
from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.queues import CONFLICTS
from geodet.event.reviews import Review, added_building, checked_reviewer, reviews_of
from geodet.event.sheets import Sheet, read_sheet
from geodet.event.statements import Statements
from geodet.vectors.source import VectorSource

_IMPORTED = "import-"
"""Begins the id of an imported review. Digests of the file's path, and of what it said when, follow."""
_DECIMALS = 7


@dataclass(frozen=True)
class Imported:
    reviews: int
    repeated: int
    """Answers that the log had already."""
    passed_over: int
    """Rows with no class, or with the one that they came with."""
    notes: list[str]


def import_reviews(event: Event, source: VectorSource, reviewer: str) -> Imported:
    reviewer = checked_reviewer(reviewer)
    sheet = read_sheet(source)
    of_this_file = f"{_IMPORTED}{_digest(Path(source.href).resolve(), source.layer)[:8]}-"
    if sheet.holds_model_classes:
        edited_before = {review.building_id for review in event.log.reviews if review.id.startswith(of_this_file)}
        statements = read_edits(event, sheet, edited_before)
    else:
        statements = read_answers(event, sheet)

    edition = _edition(sheet)
    buildings = statements.buildings
    ids = [of_this_file + _digest(edition, name) for name in buildings.index]
    reviews = reviews_of(event.folder, buildings, buildings["said"].tolist(), reviewer, statements.drawn, ids)
    for outline, answer in statements.added:
        # The building's id follows from its outline, so that a later import of it is about the same building.
        place = _digest(shapely.to_wkt(shapely.normalize(outline), rounding_precision=_DECIMALS))
        review = added_building(outline, answer, reviewer, place, pictures=event.pictures)
        reviews.append(review.model_copy(update={"id": of_this_file + _digest(edition, place)}))

    new = append(event.folder, _unsaid(event, reviews, reviewer, statements))
    return Imported(len(new), len(reviews) - len(new), statements.passed_over, statements.notes)


def _unsaid(event: Event, reviews: list[Review], reviewer: str, statements: Statements) -> list[Review]:
    """A file grows as it is filled in. Its old rows must not undo what has been said since, by anyone."""
    last_imported = {
        record.building_id: record.answer
        for record in event.log.records
        if isinstance(record, Review) and record.id.startswith(_IMPORTED) and record.reviewer == reviewer
    }
    if statements.drawn == CONFLICTS:  # There, the same answer again is news: it settles the conflict.
        table = event.buildings.columns(["building_id", "conflict"])
        for building_id in table["building_id"][table["conflict"]]:
            last_imported.pop(building_id, None)
    return [review for review in reviews if last_imported.get(review.building_id) != review.answer]


def _edition(sheet: Sheet) -> str:
    """The same until the file is saved again. Its answers alone would not tell a change of mind from a repeat."""
    return _digest(Path(sheet.source.href).stat().st_mtime_ns, sheet.ids.tolist(), sheet.answers.tolist())


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
