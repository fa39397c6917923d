"""A sheet is a layer of buildings with an empty `class`, for a person to fill in with a GIS or a spreadsheet."""

import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from geodet.boxes import Integers
from geodet.classes import spelling_key
from geodet.errors import GeodetError, InputError, OutputError
from geodet.event.columns import our_types
from geodet.event.event import Event
from geodet.event.reviews import possible_answers
from geodet.publish.formats import write_features
from geodet.publish.tree import explained_writes
from geodet.vectors.columns import free_names
from geodet.vectors.read import check_name
from geodet.vectors.rows import Rows, read_rows
from geodet.vectors.source import VectorSource

SUFFIXES = (".gpkg", ".csv", ".geojson", ".parquet", ".zip")
CONFLICT = "why_in_conflict"
"""The further column of a sheet of conflicts."""
_ID_HEADINGS = ("building_id", "building_i")
"""A shapefile cuts the name short."""
_UNANSWERED_COLOUR = "#ff00ff"
_ANSWERED_COLOUR = "#ffffff"


@dataclass(frozen=True)
class Sheet:
    source: VectorSource
    rows: Rows
    ids: pd.Series
    answers: pd.Series
    """Both are text, and empty where the cell is."""

    @property
    def holds_model_classes(self) -> bool:
        """Whether it is a layer of results, whose classes are no answers unless they were changed."""
        return {"score", "scene"} <= set(self.rows.table)

    def place(self, number: object) -> str:
        """How a message names a row."""
        building_id = self.ids[number][:40]
        return f"{self.rows.word} {number}" + (f" ({building_id})" if building_id else "")


def read_sheet(source: VectorSource) -> Sheet:
    rows = read_rows(source, "class", ["buildings", "footprints", "detections"])
    headings = list(rows.table)
    id_headings = [*_ID_HEADINGS, "id"] if "score" in headings else _ID_HEADINGS  # A detection has only an `id`.
    id_heading = next((name for name in id_headings if name in headings), "building_id")
    for name in id_heading, "class":
        if headings.count(name) != 1:
            cause = f"has {'no column' if name not in headings else 'two columns called'} `{name}`"
            raise InputError(source, cause, "It needs one headed `building_id` and one headed `class`")
    ids = texts(rows.table[id_heading]).str.removeprefix("'")
    return Sheet(source, rows, ids, texts(rows.table["class"]))


def texts(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("").str.strip()


def check_destination(event: Event, path: Path) -> None:
    """An existing file is replaced only if it is a sheet, and all its answers have been imported."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(path, "does not name a format for the sample", f"End it in one of {', '.join(SUFFIXES)}")
    check_name(path)
    if not path.exists():
        return
    fix = "Choose another name, or delete it"
    try:
        sheet = read_sheet(VectorSource(str(path)))
    except GeodetError:
        raise OutputError(path, "exists already", fix) from None
    if sheet.holds_model_classes or set(sheet.rows.layers) - {sheet.rows.layer, "layer_styles"}:
        raise OutputError(path, "exists already, and holds more than a sample", fix)
    logged = {(review.building_id, spelling_key(review.answer)) for review in event.log.reviews}
    given = zip(sheet.ids, map(spelling_key, sheet.answers), strict=True)
    if any(answer and (building_id, answer) not in logged for building_id, answer in given):
        raise OutputError(path, "holds answers that have not been imported", "Import it first, or choose another name")


def write_sheet(event: Event, rows: Integers, path: Path, reasons: Sequence[str | None] | None = None) -> None:
    """These of the event's buildings, in this order, with nothing that tells what the model made of them."""
    buildings = event.buildings.take(rows)
    ours = our_types(event.grades)
    own = [name for name in buildings.schema.names if name not in ours and name != "geometry"]
    table = buildings.read().iloc[np.argsort(np.argsort(rows))]
    table = table[["building_id", *own, "geometry"]].reset_index(drop=True)
    table = table.rename(columns=dict(zip(own, free_names(own, [CONFLICT]), strict=True)))
    table.insert(1, "class", pd.array([None] * len(table), "string"))
    if reasons is not None:
        table.insert(2, CONFLICT, pd.array(reasons, "string"))

    answers = possible_answers(event.grades)
    palette = {"": _UNANSWERED_COLOUR} | {name: event.classes.colours.get(name, _ANSWERED_COLOUR) for name in answers}
    with explained_writes(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, f"sample{path.suffix.lower()}")
            write_features(draft, [table], palette)
            if draft.suffix == ".gpkg":
                _offer_answers(draft, answers)
            draft.replace(path)


def _offer_answers(path: Path, answers: Sequence[str]) -> None:
    """List the values of `class` by GeoPackage's schema extension. QGIS shows them as a drop-down list."""
    extension = "'gpkg_schema', 'http://www.geopackage.org/spec121/#extension_schema', 'read-write'"
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"""
            CREATE TABLE IF NOT EXISTS gpkg_data_columns (
                table_name TEXT NOT NULL, column_name TEXT NOT NULL, name TEXT, title TEXT, description TEXT,
                mime_type TEXT, constraint_name TEXT, PRIMARY KEY (table_name, column_name), UNIQUE (table_name, name));
            CREATE TABLE IF NOT EXISTS gpkg_data_column_constraints (
                constraint_name TEXT NOT NULL, constraint_type TEXT NOT NULL, value TEXT, min NUMERIC,
                min_is_inclusive BOOLEAN, max NUMERIC, max_is_inclusive BOOLEAN, description TEXT,
                UNIQUE (constraint_name, constraint_type, value));
            INSERT INTO gpkg_extensions VALUES
                ('gpkg_data_columns', NULL, {extension}), ('gpkg_data_column_constraints', NULL, {extension});
            INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name)
                VALUES ('sample', 'class', 'answers');
        """)
        database.executemany(
            "INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value, description)"
            " VALUES ('answers', 'enum', ?, ?)",
            zip(answers, answers, strict=True),
        )
