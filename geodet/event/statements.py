"""What a file says of some buildings, before it is compared with the review log."""

from dataclasses import dataclass, field

import shapely
from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.event.reviews import Drawn, checked_answer
from geodet.event.sheets import Sheet

MOST_NAMED = 10


@dataclass
class Statements:
    buildings: GeoDataFrame
    """As `reviews_of` takes them, each with the person's answer as `said`."""
    drawn: Drawn
    passed_over: int
    """Rows with no class, or with the one that they came with."""
    added: list[tuple[shapely.Geometry, str]] = field(default_factory=list)
    """The outline and class of each building that was drawn in."""
    notes: list[str] = field(default_factory=list)


class Faults:
    """Gathers a file's bad rows, so that one message names them all."""

    def __init__(self, sheet: Sheet, grades: list[str]) -> None:
        self._sheet = sheet
        self._grades = grades
        self._causes: dict[int, str] = {}
        self._fixes: dict[str, None] = {}

    def add(self, number: int, cause: str, fix: str) -> None:
        self._causes.setdefault(number, cause)
        self._fixes[fix] = None

    def answer(self, number: int) -> str:
        """The answer that a row spells. If it spells none, that is a fault."""
        try:
            return checked_answer(self._sheet.answers[number], self._grades)
        except InputError as error:
            self.add(number, f"{error.where} {error.cause}", error.fix)
            return ""

    def check(self) -> None:
        if not self._causes:
            return
        named = [f"{self._sheet.place(number)}: {self._causes[number]}" for number in sorted(self._causes)[:MOST_NAMED]]
        if len(self._causes) > MOST_NAMED:
            named.append(f"and {len(self._causes) - MOST_NAMED:,} more")
        raise InputError(self._sheet.source, "; ".join(named), ". ".join([*self._fixes, "Nothing was imported"]))
