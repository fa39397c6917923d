"""Fills the page of an event's report."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geodet.boxes import Floats, Integers
from geodet.classes import NOT_A_BUILDING, Classes
from geodet.event.buildings import Buildings
from geodet.event.changes import COLOURS, NEWLY_ASSESSED, Changes
from geodet.event.event import Event
from geodet.event.final import REVIEW
from geodet.event.following import SIDES
from geodet.event.zones import OUTSIDE
from geodet.lonlat import metres_per_degree, middles
from geodet.publish.discreet import Discreet
from geodet.report.account import Account
from geodet.report.archive import Archive
from geodet.report.close_ups import close_ups
from geodet.report.page import render
from geodet.report.pictures import draw_sites
from geodet.report.placed import Placed
from geodet.report.ranking import headline_order, rank_zones
from geodet.report.view import View

_LISTED_CHANGES = 10
_LISTED_ZONES = 5


@dataclass(frozen=True)
class _Kind:
    """The buildings with one kind of change."""

    name: str
    colour: str
    count: int
    by_class: dict[str, int]
    by_zone: dict[str, int]
    rows: list[dict[Any, Any]]


def fill_page(account: Account) -> str:
    event = account.event
    archive = Archive(event)
    buildings = _placed(account.buildings)
    table = buildings.table
    pictured = Placed(table[table["run_id"].isin(archive.runs) & ~table["conflict"]], buildings.rows)
    view = View(
        event.classes,
        account.buildings.class_counts,
        event.ground,
        rank_zones(account.zones, event.classes),
        account.has_user_zones,
        draw_sites(event.ground, buildings, event.classes, archive.backdrop),
        close_ups(pictured, event.classes, archive.shoot),
    )
    properties = [run.properties for run in event.runs.values()]
    return render(
        "event.html",
        account.title,
        account=account,
        view=view,
        captured=sorted(event.coverage["datetime"].dropna()),
        scenes=len(event.coverage.drop_duplicates(["run_id", "scene"])),
        conflicts=int(table["conflict"].sum()),
        shown=_building_count(view.counts),
        known=_building_count(event.counts),
        dismissed=view.counts.get(NOT_A_BUILDING, 0),
        unmatched=account.unmatched.class_counts,
        kinds=_kinds(account.changes, event.classes) if account.changes else [],
        problems=[Discreet([]).text(f"{name}: {cause}") for name, cause in event.problems.items()],
        failed=omissions(event, "geodet:failed"),
        skipped=omissions(event, "geodet:skipped"),
        notes=list(dict.fromkeys(note for run in reversed(event.runs.values()) for note in run.notes)),
        models=_models(properties),
        licences=sorted({name for each in properties for name in each.get("geodet:imagery_licenses", [])}),
    )


def _building_count(counts: Mapping[str, int]) -> int:
    return sum(count for name, count in counts.items() if name != NOT_A_BUILDING)


def _placed(buildings: Buildings) -> Placed:
    table = buildings.columns(["class", "score", "run_id", "conflict"])
    bounds = buildings.columns(SIDES).to_numpy()
    lon, lat = middles(bounds).T
    table = table.assign(
        lon=lon,
        lat=lat,
        area_m2=((bounds[:, 2:] - bounds[:, :2]) * metres_per_degree(lat)).prod(axis=1),
        reviewed=buildings.columns(["graded_by"])["graded_by"] == REVIEW,
        district=buildings.columns(["zone"])["zone"],
    )

    def rows(positions: Integers) -> GeoDataFrame:
        return pd.concat(buildings.take(positions).pieces(["building_id", "run_id", "scene", "datetime", "zone"]))

    return Placed(table, rows)


def omissions(event: Event, key: str) -> list[dict[str, str]]:
    """The inputs that gave no result, but for those that a later run assessed in full."""
    coverage = event.coverage
    is_whole = (coverage["status"] != "failed").groupby([coverage["run_id"], coverage["scene"]]).all()
    assessed_by: dict[str, list[str]] = {}
    for run_id, scene in is_whole.index[is_whole]:
        assessed_by.setdefault(run_id, []).append(scene)
    found: dict[str, dict[str, str]] = {}
    for run_id, run in event.runs.items():
        for scene in assessed_by.get(run_id, []):
            found.pop(scene, None)
        found |= {entry["name"]: entry for entry in run.properties.get(key, [])}
    return list(found.values())


def _models(properties: list[dict[str, Any]]) -> dict[str, str]:
    """The licence of each, by name."""
    return {
        each[f"geodet:{role}"]: each.get(f"geodet:{role}_license") or "not stated"
        for each in properties
        for role in ("model", "grader")
        if each.get(f"geodet:{role}")
    }


def _kinds(changes: Changes, classes: Classes) -> list[_Kind]:
    """Of the newly assessed, only damage is listed. Of the others, the largest change comes first."""
    kinds = []
    for name, count in changes.counts_by_kind.items():
        rows = changes.table[changes.table["change"] == name]
        found = Counter(rows["class"].value_counts().to_dict())
        by_class = {each: found[each] for each in headline_order(classes)} | {"gone": count - found.total()}
        if name == NEWLY_ASSESSED:
            rows = rows[rows["class"].isin(list(filter(classes.may_be_damage, classes.names)))]
        now = _ranks(rows["class"], classes)
        then = _ranks(rows["previous_class"], classes)
        listed = rows.iloc[np.argsort(-np.abs(now - then), kind="stable")[:_LISTED_CHANGES]]
        by_zone = rows["zone"].fillna(OUTSIDE).value_counts().head(_LISTED_ZONES).to_dict()
        records = listed.astype(object).where(listed.notna(), None).to_dict("records")
        kinds.append(_Kind(name, COLOURS[name], count, by_class, by_zone, records))
    return kinds


def _ranks(names: pd.Series, classes: Classes) -> Floats:
    """No class at all ranks as -1."""
    ranks = {name: classes.rank(name) for name in classes.names}
    return names.map(ranks).astype(float).fillna(-1).to_numpy()
