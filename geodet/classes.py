"""What a class means: how severe it is and whether it is damage, and the order and colours that follow."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import cycle, pairwise
from typing import Any, Self

from geodet.errors import InputError

log = logging.getLogger(__name__)

NOT_DETECTED = "not_detected"
"""A known building on ground that was assessed, where none was seen."""
NOT_ASSESSED = "not_assessed"
"""A known building on ground that could not be judged."""
NOT_A_BUILDING = "not_a_building"
"""What a person found to be no building. It keeps its row, so that the answer can be seen and undone."""
CANNOT_TELL = "cannot_tell"
"""A person's answer that gives no class."""


@dataclass(frozen=True)
class Meaning:
    severity: float | None
    """From 0 (intact) to 1 (destroyed), on one scale for all models. None if the class has no place in the order."""
    damage: bool | None
    """None if nobody has said."""

    def __post_init__(self) -> None:
        if self.severity is not None and not 0 <= self.severity <= 1:
            raise ValueError("a severity lies between 0 and 1")


_INTACT = Meaning(0.0, damage=False)
NO_GRADE = Meaning(None, damage=False)
"""Of a name that says that there is no grade, such as `not_assessed` or xBD's `un-classified`."""
_UNKNOWN = Meaning(None, damage=None)

# The names of geodet, xBD, FEMA, Copernicus EMS and UNOSAT, and of the defects seen from the ground.
_NAMES: dict[Meaning, tuple[str, ...]] = {
    _INTACT: ("undamaged", "no damage", "not damaged", "no visible damage", "intact", "unaffected", "not affected"),
    Meaning(0.1, damage=True): ("possibly damaged", "possible damage"),
    Meaning(0.2, damage=True): ("affected", "slight", "slight damage", "negligible to slight damage", "crack"),
    Meaning(0.35, damage=True): ("minor", "minor damage"),
    Meaning(0.5, damage=True): ("damaged", "moderate", "moderate damage", "moderately damaged", "spalling"),
    Meaning(0.7, damage=True): ("major", "major damage", "heavy", "heavy damage", "highly damaged", "debris"),
    Meaning(0.8, damage=True): ("severe", "severe damage", "severely damaged"),
    Meaning(1.0, damage=True): ("destroyed", "completely destroyed", "total destruction", "collapse", "collapsed"),
    NO_GRADE: (NOT_DETECTED, NOT_ASSESSED, NOT_A_BUILDING, CANNOT_TELL, "unclassified", "inaccessible"),
}

# Okabe and Ito's palette, with a darker red: the grades differ in lightness as well as in hue.
_INTACT_COLOUR = "#56b4e9"
_DAMAGE_RAMP = ((0.0, "#fffbd0"), (0.5, "#f0c808"), (0.75, "#ee7d00"), (1.0, "#d7301f"))
_GREYS = {NOT_DETECTED: "#d9d9d9", NOT_ASSESSED: "#636363", NOT_A_BUILDING: "#9e9e9e"}
_UNORDERED_COLOURS = ("#cc79a7", "#009e73", "#0072b2", "#8c510a", "#6a3d9a", "#b2df8a", "#000000")


def spelling_key(name: str) -> str:
    """The same for every spelling that differs only in case, in what parts its words, or in how accents are encoded."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _gist(name: str) -> str:
    """A leading number and the word `building` say nothing: `1_Building-Destroyed`."""
    return re.sub(r"^\d+[.:]?|buildings?", "", spelling_key(name))


_KNOWN = {_gist(name): meaning for meaning, names in _NAMES.items() for name in names}


def known_meaning(name: str) -> Meaning:
    """What a name says by itself."""
    return _KNOWN.get(_gist(name), _UNKNOWN)


@dataclass(frozen=True)
class Classes:
    """A model's classes, in its own order. Any other name that is asked about means what it says by itself."""

    meanings: Mapping[str, Meaning]

    @classmethod
    def of(cls, names: Iterable[str], severity: Sequence[str] | None = None) -> Self:
        """From known names, or from `severity`, which lists the classes from the mildest to the worst."""
        meanings = {name: known_meaning(name) for name in names}
        if severity:
            meanings |= _from_order(list(meanings), severity)
        return cls(meanings)

    @classmethod
    def union(cls, several: Iterable["Classes"]) -> Self:
        """The classes of several models. Of two meanings for one name, the later holds, unless it says nothing."""
        meanings: dict[str, Meaning] = {}
        for classes in several:
            for name, meaning in classes.meanings.items():
                if meaning != _UNKNOWN or name not in meanings:
                    meanings[name] = meaning
        return cls(meanings)

    def including(self, *names: str) -> Self:
        """With these names too, such as `NOT_DETECTED` and `NOT_ASSESSED`."""
        return type(self)({name: self.meaning(name) for name in (*self.meanings, *names)})

    def with_found(self, names: Iterable[str]) -> Self:
        """With the names that some buildings have, in an order that does not depend on theirs."""
        return self.including(*sorted(names, key=lambda name: (-self.rank(name), name)))

    @property
    def grades(self) -> list[str]:
        """The classes that a building can be given, in the order of `by_severity`."""
        return [name for name in self.by_severity if self.meaning(name) != NO_GRADE]

    @property
    def names(self) -> list[str]:
        return list(self.meanings)

    def meaning(self, name: str) -> Meaning:
        return self.meanings.get(name) or known_meaning(name)

    def is_damage(self, name: str) -> bool:
        return self.meaning(name).damage is True

    def may_be_damage(self, name: str) -> bool:
        """Also true of a class that nobody has explained, for rules that must never lose damage."""
        return self.meaning(name).damage is not False

    def rank(self, name: str) -> float:
        """A number to sort by, which grows with the harm that a class reports or may report.

        It puts `not_assessed` first, then `not_detected`, no damage, the unexplained classes, and damage by severity.
        """
        meaning = self.meaning(name)
        if name == NOT_ASSESSED:
            return -3
        if meaning == NO_GRADE:
            return -2
        if meaning.damage is False:
            return -1
        return meaning.severity or 0

    @property
    def by_severity(self) -> list[str]:
        """Every class for a table or a legend: from the mildest to the worst, then those that have no order."""
        ordered = [name for name, meaning in self.meanings.items() if meaning.severity is not None]
        return sorted(ordered, key=self.rank) + [name for name in self.meanings if name not in ordered]

    @property
    def worst_first(self) -> list[str]:
        """The classes that are damage. It is empty if the names are unknown and no order was given."""
        return sorted(filter(self.is_damage, self.meanings), key=self.rank, reverse=True)

    @cached_property
    def colours(self) -> dict[str, str]:
        """`#rrggbb` by class: blue for intact, yellow to red for damage, and other hues where there is no order."""
        spare = cycle(_UNORDERED_COLOURS)
        colours: dict[str, str] = {}
        for name, meaning in self.meanings.items():
            colour = _GREYS.get(name) or _severity_colour(meaning)
            if colour is None or colour in colours.values():
                colour = next(spare)
            colours[name] = colour
        return colours

    def to_json(self) -> list[dict[str, Any]]:
        """A `name`, `severity`, `damage` and `colour` for each class."""
        return [{"name": name, **asdict(self.meanings[name]), "colour": self.colours[name]} for name in self.meanings]

    @classmethod
    def from_json(cls, entries: Iterable[Mapping[str, Any]]) -> Self:
        return cls({entry["name"]: Meaning(entry["severity"], entry["damage"]) for entry in entries})


def stated_classes(names: Iterable[str], severity: Sequence[str] | None) -> Classes:
    """The classes of a model that a user is making, with a warning if some have no place in the order."""
    classes = Classes.of(names, severity)
    if unknown := [name for name, meaning in classes.meanings.items() if meaning == _UNKNOWN]:
        fix = "Give --severity MILDEST,...,WORST, or fill in the card's `meanings`"
        log.warning("Reports will not rank %s as damage or as none. %s.", ", ".join(unknown), fix)
    return classes


def _from_order(names: Sequence[str], order: Sequence[str]) -> dict[str, Meaning]:
    """The mildest of several classes is no damage, unless its name says otherwise. The rest are evenly spaced.

    Where every class is damage, the order may begin with `undamaged` although the model has no such class.
    """
    where = f"--severity {','.join(order)}"
    spelling = {spelling_key(name): name for name in names}
    listed = [spelling.get(spelling_key(name), name.strip()) for name in order]
    mildest = known_meaning(listed[0])
    starts_intact = mildest.damage is False or (mildest.damage is None and len(listed) > 1)
    damage = listed[1:] if starts_intact else listed

    for name in listed[1:] if mildest == _INTACT else listed:
        if name not in names:
            raise InputError(where, f"`{name}` is not a class", f"The classes are {', '.join(names)}")
    if len(set(listed)) < len(listed):
        raise InputError(where, "names a class twice", "Name each once")
    for name in damage:
        if known_meaning(name).damage is False:
            raise InputError(where, f"ranks `{name}` as damage", "List the classes from the mildest to the worst")
    for name in names:
        if name not in listed and known_meaning(name).damage:
            raise InputError(where, f"leaves out `{name}`", "Give it its place in the order")

    meanings = {name: Meaning(round(step / len(damage), 3), damage=True) for step, name in enumerate(damage, 1)}
    if starts_intact and listed[0] in names:
        meanings[listed[0]] = _INTACT
    return meanings


def _severity_colour(meaning: Meaning) -> str | None:
    severity = meaning.severity
    if severity is None:
        return None
    if not meaning.damage:
        return _INTACT_COLOUR
    (low, pale), (high, dark) = next(stops for stops in pairwise(_DAMAGE_RAMP) if severity <= stops[1][0])
    share = (severity - low) / (high - low)
    channels = zip(bytes.fromhex(pale[1:]), bytes.fromhex(dark[1:]), strict=True)
    return "#" + bytes(round(start + share * (end - start)) for start, end in channels).hex()
