"""Other agencies' terms for the classes. They are indicative: imagery alone finishes nobody's assessment."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from geodet.classes import NO_GRADE, Classes, known_meaning, spelling_key
from geodet.errors import InputError

_LARGEST_FILE_BYTES = 1 << 20
_DELIMITERS = ",;\t"
_HOW = "Give a CSV file with the heading `class,term` and a row for each class"


@dataclass(frozen=True)
class Scheme:
    name: str
    """As a reader knows it."""
    column: str
    """The name of the field that holds its terms."""
    steps: Mapping[float, str] = field(default_factory=dict)
    """An agency's terms, each under the highest severity that it covers."""
    table: Mapping[str, str] = field(default_factory=dict)
    """Terms by the `spelling_key` of a class. They come before the steps."""

    def terms(self, classes: Classes) -> dict[str, str]:
        """By class. One that is no grade has a term only if the scheme gives it one; any other must have one."""
        found = {name: self._term(name, classes) for name in classes.names}
        if missing := [name for name, term in found.items() if not term and classes.meaning(name) != NO_GRADE]:
            fix = "Give --scheme a CSV file of `class,term` with a row for each class"
            raise InputError(f"scheme {self.name}", f"has no term for {', '.join(missing)}", fix)
        return {name: term for name, term in found.items() if term}

    def _term(self, name: str, classes: Classes) -> str | None:
        if term := self.table.get(spelling_key(name)):
            return term
        severity = classes.meaning(name).severity
        if severity is None:
            return None
        return next((term for highest, term in self.steps.items() if severity <= highest), None)


def _severity(name: str) -> float:
    return known_meaning(name).severity or 0


_NONE = _severity("undamaged")
_POSSIBLE = _severity("possibly damaged")
_SLIGHT = _severity("affected")
_MINOR = _severity("minor")
_DAMAGED = _severity("damaged")
_STANDING = 0.99
"""Anything short of destroyed."""
_DESTROYED = _severity("destroyed")

_AGENCIES = {
    "fema": Scheme(
        "FEMA",
        "fema_indicative",
        {
            _NONE: "None seen",
            _SLIGHT: "Affected",
            _MINOR: "Minor",
            _DAMAGED: "Minor or Major",
            _STANDING: "Major",
            _DESTROYED: "Destroyed",
        },
    ),
    "copernicus": Scheme(
        "Copernicus EMS",
        "copernicus_indicative",
        {_NONE: "No visible damage", _POSSIBLE: "Possibly damaged", _STANDING: "Damaged", _DESTROYED: "Destroyed"},
    ),
    "unosat": Scheme(
        "UNOSAT",
        "unosat_indicative",
        {
            _NONE: "No visible damage",
            _POSSIBLE: "Possible damage",
            _MINOR: "Moderate",
            _DAMAGED: "Moderate or Severe",
            _STANDING: "Severe",
            _DESTROYED: "Destroyed",
        },
    ),
}
NAMES = tuple(_AGENCIES)
_OTHER_NAMES = {"ems": "copernicus", "cems": "copernicus", "copernicusems": "copernicus"}


def scheme_named(name: str) -> Scheme:
    if scheme := _agency(name):
        return scheme
    raise InputError(f"scheme `{name}`", "is not known", f"Use one of {', '.join(NAMES)}")


def read_scheme(name_or_file: str) -> Scheme:
    """An agency's scheme, or a user's own table."""
    if scheme := _agency(name_or_file):
        return scheme
    path = Path(name_or_file).expanduser()
    if not path.is_file():
        raise InputError(f"scheme `{name_or_file}`", f"is neither a file nor one of {', '.join(NAMES)}", _HOW)
    if path.stat().st_size > _LARGEST_FILE_BYTES:
        raise InputError(path, "is too large for a table of classes", _HOW)
    table: dict[str, str] = {}
    for name, term in _rows(path):
        if table.setdefault(spelling_key(name), term) != term:
            raise InputError(path, f"gives `{name}` two terms", "Keep one")
    stem = re.sub(r"\W+", "_", path.stem).strip("_").lower() or "scheme"
    return Scheme(path.stem, f"{stem}_indicative", table=table)


def _agency(name: str) -> Scheme | None:
    key = spelling_key(name)
    return _AGENCIES.get(_OTHER_NAMES.get(key, key))


def _rows(path: Path) -> list[tuple[str, str]]:
    """Each class with its term. A heading is a row like any other: no class is called `class`."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text", "Save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check its permissions") from None
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        return _mapping_rows(path, text)
    lines = text.strip().splitlines(keepends=True) or [""]
    delimiter = max(_DELIMITERS, key=lines[0].count)
    try:
        cells = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1]
    except csv.Error as error:
        raise InputError(path, f"is not CSV ({error})", _HOW) from None
    if not cells:
        raise InputError(path, "holds no table of two columns", _HOW)
    has_classes_second = spelling_key(cells[0][1]) == "class"
    pairs = [(row[1], row[0]) if has_classes_second else (row[0], row[1]) for row in cells]
    return [(name, term) for name, term in pairs if name and term]


def _mapping_rows(path: Path, text: str) -> list[tuple[str, str]]:
    import yaml

    try:
        terms = yaml.load(text, yaml.BaseLoader)  # Every value stays text: `no` is not False.
    except yaml.YAMLError:
        terms = None
    if not isinstance(terms, dict) or not all(isinstance(term, str) for term in terms.values()):
        raise InputError(path, "does not map each class to a term", 'Write it like {"destroyed": "Total loss"}')
    return list(terms.items())
