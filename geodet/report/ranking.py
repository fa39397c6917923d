"""The zones as a reader meets them: worst hit first, each with its shade, and blank where nobody looked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geodet.classes import NO_GRADE, NOT_ASSESSED, Classes
from geodet.report.places import POSITION

INTERVAL_PARTS = ("estimate", "low", "high")
"""A zone's interval for a class is in the columns `<class>_<part>`."""
NO_HARM = "#d6e9f5"
UNSEEN = "#c9ced4"
_SHADES = ("#fee3c0", "#fdb27a", "#ee6a45", "#b3261a")


def unseen_zones(table: pd.DataFrame, counted: Sequence[str]) -> pd.Series:
    """Which zones were not assessed. A small scene in a large zone has a share that rounds to 0."""
    seen = [name for name in counted if name != NOT_ASSESSED and name in table]
    return table["assessed_share"].eq(0) & table[seen].sum(axis=1).eq(0)


def blanked(table: GeoDataFrame, counted: Sequence[str], unseen: pd.Series) -> GeoDataFrame:
    """With no count, rather than 0, in the `unseen` zones."""
    counts = {name: table[name].astype("Int64") for name in counted if name in table}
    return table.assign(**{name: column.mask(unseen & (column == 0)) for name, column in counts.items()})


def headline_order(classes: Classes) -> list[str]:
    """The grades from the worst down, so that a narrow page shows the worst; then what is no grade."""
    return sorted(classes.names, key=classes.rank, reverse=True)


@dataclass(frozen=True)
class Ranking:
    table: GeoDataFrame
    """Worst hit first; then the zones that were not assessed; last, the buildings outside every zone."""
    harm: np.ndarray
    """For each row, the buildings with damage. NaN if it was not assessed."""
    harms: list[str]
    """The classes that count as damage, worst first."""
    step: int
    """Each shade spans this many buildings."""

    @property
    def shades(self) -> np.ndarray:
        colours = np.array([NO_HARM, *_SHADES, UNSEEN])
        return colours[np.nan_to_num(np.ceil(self.harm / self.step), nan=-1).astype(int).clip(max=len(_SHADES))]

    @property
    def key(self) -> dict[str, str]:
        """The colour of each range of counts."""
        key = {"0": NO_HARM}
        highest = np.nanmax(self.harm[self.table.geometry.notna()], initial=0)
        for low, colour in zip(range(1, int(highest) + 1, self.step), _SHADES, strict=False):
            key[f"{low:,}" if self.step == 1 else f"{low:,} to {low + self.step - 1:,}"] = colour
        return key

    @property
    def unseen(self) -> list[str]:
        return self.table["zone"][np.isnan(self.harm) & self.table.geometry.notna()].tolist()

    def rows(self, columns: Sequence[str], most: int, with_unseen: bool) -> list[dict[str, Any]]:
        """For the page's table. The buildings outside every zone are listed however many zones there are."""
        listed = np.arange(len(self.table))
        if not with_unseen:
            listed = listed[~np.isnan(self.harm)]
        listed = np.union1d(listed[:most], listed[-1:][self.table.geometry.isna().to_numpy()[listed[-1:]]])
        records = self.table.iloc[listed].to_dict("records")
        return [_row(record, shade, columns) for record, shade in zip(records, self.shades[listed], strict=True)]


def rank_zones(table: GeoDataFrame, classes: Classes) -> Ranking:
    """`table` is blanked."""
    harms = [name for name in headline_order(classes) if classes.may_be_damage(name) and name in table]
    grades = [name for name in classes.names if classes.meaning(name) != NO_GRADE and name in table]
    harm = table[harms].sum(axis=1).to_numpy(float, copy=True)
    harm[table[grades].isna().any(axis=1)] = np.nan
    worst = table[harms[0]].fillna(0).to_numpy(int) if harms else np.zeros(len(table))
    is_outside = table.geometry.isna().to_numpy()
    order = np.lexsort((-worst, -np.nan_to_num(harm, nan=-1), is_outside))
    step = _round_step(np.nanmax(harm[~is_outside], initial=1) / len(_SHADES))
    return Ranking(table.iloc[order].reset_index(drop=True), harm[order], harms, step)


def _round_step(least: float) -> int:
    power = 10 ** max(math.floor(math.log10(least)), 0)
    return next(int(step * power) for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if int(step * power) >= least)


def _row(record: Mapping[Any, Any], shade: str, columns: Sequence[str]) -> dict[str, Any]:
    cells: list[dict[str, Any]] = []
    for name in columns:
        interval = [record.get(f"{name}_{part}") for part in INTERVAL_PARTS]
        count = None if pd.isna(record[name]) else record[name]
        cells.append({"count": count, "interval": None if pd.isna(interval[0]) else interval})
    is_unseen = shade == UNSEEN
    total = record.get("all_buildings")
    return {
        "name": record["zone"],
        "position": None if pd.isna(record.get(POSITION)) else record[POSITION],
        "shade": shade if record["geometry"] else None,
        "assessed": _share_text(record["assessed_share"], is_unseen),
        "total": None if pd.isna(total) else total,
        "cells": cells,
    }


def _share_text(share: float, is_unseen: bool) -> str:
    """Only the whole is 100%, and only none is 0%."""
    if pd.isna(share):
        return ""
    if share < 0.01 and not is_unseen:
        return "<1%"
    return f"{math.floor(share * 100 + 0.01)}%"
