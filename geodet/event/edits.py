"""Finds what a person changed in a layer of results. A row that was left alone is no review."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.classes import CANNOT_TELL, NOT_A_BUILDING, spelling_key
from geodet.errors import InputError
from geodet.event.event import Event
from geodet.event.final import LESSON, MODEL, REVIEW
from geodet.event.lookup import as_run_gave, by_id, layers_of_runs, look_up
from geodet.event.sheets import Sheet, texts
from geodet.event.statements import Faults, Statements
from geodet.publish.folder import RunFolder
from geodet.vectors.rows import read_rows
from geodet.vectors.shapes import is_polygon
from geodet.vectors.sizes import is_too_large

MOST_DELETED = 0.5
"""A layer that lacks more of its run than this was filtered, not corrected."""
_SCORE_DECIMALS = 3


def read_edits(event: Event, sheet: Sheet, edited_before: set[str]) -> Statements:
    """`edited_before` are the buildings of earlier imports of this file, whose class may have been changed back."""
    is_of_event = "graded_by" in sheet.rows.table
    run = None if is_of_event else _run_of(event, sheet)
    originals = look_up(event, sheet.ids[sheet.ids != ""].tolist()) if run is None else _as_written(run, sheet)
    came_as = _event_classes(event, sheet) if is_of_event else sheet.ids.map(originals["class"]).fillna("")

    is_new = _is_new(sheet, originals)
    is_changed = sheet.answers.map(spelling_key) != came_as.map(spelling_key)
    is_changed_back = sheet.ids.isin(edited_before) & sheet.answers.isin(event.grades)
    is_stated = (sheet.answers != "") & (is_new | is_changed | is_changed_back)

    faults = Faults(sheet, event.grades)
    said: dict[str, str] = {}
    for number, building_id in sheet.ids[is_stated & ~is_new].items():
        answer = faults.answer(number)
        if building_id not in originals.index:
            faults.add(number, f"is not a building of {event.name}", "Check the id and the collection")
        elif not came_as[number]:
            faults.add(number, "was graded by a lesson that has since changed", "Edit a new copy of the layer")
        elif said.setdefault(building_id, answer) != answer:
            faults.add(number, "contradicts another row", "Keep one answer for each building")
    added = _added(sheet, is_stated & is_new, faults)
    faults.check()

    notes = _other_edits(run, sheet) if run else []
    absent = [] if is_of_event else originals.index.difference(sheet.ids[~is_new]).tolist()
    if absent and _is_whole_geopackage(sheet):
        _check_deletions(sheet, len(absent), len(originals))
        said |= dict.fromkeys(absent, NOT_A_BUILDING)
    elif absent:
        notes.append(f"The file lacks {len(absent):,} of its run's buildings. They are left as they were.")
    buildings = originals.loc[list(said)].assign(said=list(said.values()))
    return Statements(buildings, "picked", int(np.sum(~is_stated)), added, notes)


def _run_of(event: Event, sheet: Sheet) -> RunFolder:
    """The file may have been copied anywhere, so its run is known by the scores."""
    written = pd.DataFrame({"building_id": sheet.ids, "score": _scores(sheet.rows.table["score"])}).drop_duplicates()
    best = None
    most_matches = 0
    for run, layer in layers_of_runs(event):
        matches = 0
        for batch in layer.batches(["building_id", "score"]):
            stored = batch.to_pandas().astype({"building_id": "string"})
            matches += len(stored.assign(score=_scores(stored["score"])).merge(written))
        if matches > most_matches and 2 * matches >= min(len(written), layer.rows):
            best = run
            most_matches = matches
    if best is None:
        fix = "Check the collection. To take every row as an answer, keep only the columns `building_id` and `class`"
        raise InputError(sheet.source, f"has a model's scores, but is not the buildings of a run of {event.name}", fix)
    return best


def _as_written(run: RunFolder, sheet: Sheet) -> GeoDataFrame:
    layer = run.layer("unmatched" if sheet.rows.layer == "unmatched" and run.has("unmatched") else "buildings").read()
    return by_id(as_run_gave(run, layer))


def _other_edits(run: RunFolder, sheet: Sheet) -> list[str]:
    """Say so if classes were changed in a layer of the GeoPackage that is not being read."""
    advice = {"detections": "Those are boxes: edit `buildings` instead", "unmatched": "Import it as FILE::unmatched"}
    notes = []
    for name, fix in advice.items():
        if sheet.source.layer or name == sheet.rows.layer or name not in sheet.rows.layers or not run.has(name):
            continue
        edited = read_rows(replace(sheet.source, layer=name), "class", []).table.reindex(columns=["id", "class"])
        written = run.layer(name).read()
        if set(zip(edited["id"], edited["class"], strict=True)) != set(
            zip(written["id"], written["class"], strict=True)
        ):
            notes.append(f"The layer `{name}` was edited too, and was not imported. {fix}.")
    return notes


def _event_classes(event: Event, sheet: Sheet) -> pd.Series:
    """The class that each row of an event's layer came with. It is empty where that can no longer be told."""
    table = sheet.rows.table.rename(columns={"model_clas": "model_class"})  # As a shapefile has it.
    table = table.reindex(columns=["graded_by", "model_class", "answer", "score"])
    now = event.find(sheet.ids).columns(["building_id", "unreviewed_class", "score", "graded_by"])
    now = now.drop_duplicates("building_id").set_index("building_id").reindex(sheet.ids).set_axis(table.index)
    same_lesson = (_scores(now["score"]) == _scores(table["score"])) | (now["graded_by"] == REVIEW)
    by_lesson = texts(now["unreviewed_class"])
    by_lesson = by_lesson.where(same_lesson | (by_lesson == sheet.answers), "")
    graded_by = texts(table["graded_by"])
    cases = [graded_by == MODEL, graded_by == REVIEW, graded_by == LESSON]
    classes = [texts(table["model_class"]), texts(table["answer"]), by_lesson]
    return pd.Series(np.select([case.to_numpy(bool) for case in cases], classes, ""), table.index)


def _scores(column: pd.Series) -> pd.Series:
    """As any format keeps them, even a spreadsheet with decimal commas."""
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_numeric(texts(column).str.replace(",", "."), errors="coerce")
    return column.astype(float).round(_SCORE_DECIMALS)


def _is_new(sheet: Sheet, originals: GeoDataFrame) -> pd.Series:
    """Rows with no id, and copies of a feature that were moved to another place."""
    is_new = (sheet.ids == "").astype(bool)
    is_copy = (sheet.ids.duplicated(keep=False) & sheet.ids.isin(originals.index)).to_numpy(bool)
    if is_copy.any() and (shapes := sheet.rows.lonlat(sheet.source)) is not None:
        is_new[is_copy] = ~shapely.intersects(shapes[is_copy], originals.geometry[sheet.ids[is_copy]].to_numpy())
    return is_new


def _added(sheet: Sheet, is_added: pd.Series, faults: Faults) -> list[tuple[shapely.Geometry, str]]:
    if not is_added.any():
        return []
    shapes = sheet.rows.lonlat(sheet.source)
    shapes = np.full(len(is_added), None) if shapes is None else shapes
    shapes = shapely.make_valid(shapes[is_added.to_numpy(bool)], method="structure", keep_collapsed=False)
    is_outline = is_polygon(shapes) & ~is_too_large(shapes)
    added = []
    for number, shape, fits in zip(sheet.ids.index[is_added], shapes, is_outline, strict=True):
        answer = faults.answer(number)
        if not fits:
            faults.add(number, "has neither an id nor a building's outline", "Draw a missed building as a polygon")
        elif answer not in (NOT_A_BUILDING, CANNOT_TELL):
            added.append((shape, answer))
    return added


def _is_whole_geopackage(sheet: Sheet) -> bool:
    """A layer that was saved on its own may be a selection, so what it lacks was not deleted."""
    return sheet.rows.layer == "buildings" and "detections" in sheet.rows.layers


def _check_deletions(sheet: Sheet, deleted: int, buildings: int) -> None:
    if deleted > max(1, MOST_DELETED * buildings):
        cause = f"lacks {deleted:,} of its run's {buildings:,} buildings, which would all become `{NOT_A_BUILDING}`"
        raise InputError(sheet.source, cause, "Save the layer `buildings` as a file of its own, and import that")
