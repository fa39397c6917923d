"""Decides which buildings stand where the runs of a collection cover the same ground.

A building gives way if a newer run assessed the ground under it, whatever that run found there. Newer means captured
an hour or more later or, with equal dates or none, made later. Dated and undated imagery have no order, so as within a
run, neither removes anything from the other but duplicates.

Of two rows that are one building, an assessed row beats an unassessed one, and then the newer wins. If only one has a
date, damage beats no damage, and then the dated wins: an undated picture may be from before the event, or after it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
import sqlalchemy as sa
from numpy.typing import NDArray

from geodet.boxes import area, intersection, iou
from geodet.detect.scenes import CAPTURE_GAP_S
from geodet.grade.footprints import NOT_ASSESSED, NOT_DETECTED
from geodet.grade.offset import overlapping
from geodet.index.buildings import standing
from geodet.index.selection import Row, geometries
from geodet.index.spatial import NOWHERE, box_shape, near
from geodet.index.tables import ASSESSED, BUILDINGS, LAYERS, RUN_SHIFT, SIDES, of_run
from geodet.lonlat import Plane, extent, span

# Ground counts as assessed under a building if it is so at these places in its box. The corners would not do:
# a box that the image's edge cuts has them on the very line.
PROBES = np.array([(0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75)])
SAME_SHARE = 0.5  # of the smaller box, since one of the two may be cut by an image's edge
COLUMNS = [BUILDINGS.c[name] for name in ("key", "feature", "class", "datetime", *SIDES, "geometry")]
NO_DAMAGE = {NOT_ASSESSED: -3, NOT_DETECTED: -2, "undamaged": -1}  # by how little they say; any other class is 0


def neighbours(connection: sa.Connection, run: int) -> list[int]:
    """The other runs of its collection that may share ground with a run."""
    own = connection.execute(sa.select(LAYERS).where(LAYERS.c.key == run)).first()
    if not own or not own.geometry:
        return []
    others = (LAYERS.c.collection == own.collection) & (LAYERS.c.key != run) & near(LAYERS, geometries([own])[0])
    return list(connection.scalars(sa.select(LAYERS.c.key).where(others)))


def reconsider(connection: sa.Connection, runs: Sequence[int]) -> None:
    """Settle runs afresh, after one that may have hidden their buildings was removed."""
    for run in runs:
        connection.execute(BUILDINGS.update().where(of_run(run), BUILDINGS.c.standing).values(standing=False))
    for run in runs:
        connection.execute(BUILDINGS.update().where(of_run(run)).values(standing=True))
        settle(connection, run)


def settle(connection: sa.Connection, run: int) -> None:
    """Weigh a run, all of whose buildings stand, against the others of its collection, which are settled."""
    if not (others := neighbours(connection, run)):
        return
    involved = LAYERS.c.key.in_([run, *others])
    layers = {layer.key: layer for layer in connection.execute(sa.select(LAYERS).where(involved))}
    created = pd.Series({key: layer.created for key, layer in layers.items()})
    collection, reach = layers[run].collection, geometries([layers[run]])[0]
    ground = list(connection.execute(sa.select(ASSESSED).join(LAYERS, LAYERS.c.key == ASSESSED.c.run).where(involved)))
    surveys = pd.DataFrame(ground, columns=ASSESSED.c.keys()).assign(geometry=geometries(ground))
    surveys = surveys.astype({"datetime": float}).assign(created=surveys["run"].map(created))

    def found(shape: shapely.Geometry, *conditions: sa.ColumnElement[bool]) -> Any:
        batches = standing(collection, COLUMNS, [shape], *conditions).batches(connection)
        return (_table(rows, created) for rows in batches)

    for rows in found(reach):
        _hide(connection, rows["key"][_reassessed(rows, surveys)])
    for own in found(reach, of_run(run)):
        bounds = span(own[SIDES].to_numpy())
        if bounds and (rivals := list(found(box_shape(bounds), ~of_run(run)))):
            _hide(connection, _losers(own, pd.concat(rivals, ignore_index=True), Plane.around(bounds)))
    _hide(connection, _repeated_blanks(connection, collection))


def _table(rows: Sequence[Row], created: pd.Series) -> pd.DataFrame:
    table = pd.DataFrame(map(tuple, rows), columns=rows[0]._fields)[[column.name for column in COLUMNS[:-1]]]
    for index in np.flatnonzero(table["east"] - table["west"] > 180).tolist():  # cut at 180 degrees
        table.loc[index, SIDES] = extent(geometries([rows[index]]))
    run = table["key"].to_numpy() >> RUN_SHIFT
    table = table.astype({"datetime": float}).assign(run=run, created=created[run].to_numpy())
    return table.assign(assessed=table["class"] != NOT_ASSESSED)


def _reassessed(rows: pd.DataFrame, surveys: pd.DataFrame) -> NDArray[np.bool_]:
    """Which rows lie on ground that another run assessed later."""
    gone = np.zeros(len(rows), bool)
    for (run, time, created, assessed), own in rows.groupby(["run", "datetime", "created", "assessed"], dropna=False):
        tied = surveys["datetime"].isna() if pd.isna(time) else surveys["datetime"] == time
        later = (surveys["datetime"] >= time + CAPTURE_GAP_S) | (tied | (not assessed)) & (surveys["created"] > created)
        ground = surveys["geometry"][later & (surveys["run"] != run)].to_numpy()
        if len(ground):
            corners = own[SIDES].to_numpy()[:, None]
            xy = corners[..., :2] + (corners[..., 2:] - corners[..., :2]) % 360 * PROBES
            _, held = shapely.STRtree(shapely.points((xy.reshape(-1, 2) + 180) % 360 - 180)).query(ground, "intersects")
            gone[own.index] = np.bincount(np.unique(held) // len(PROBES), minlength=len(own)) == len(PROBES)
    return gone


def _losers(own: pd.DataFrame, rivals: pd.DataFrame, plane: Plane) -> NDArray[np.int64]:
    """The key of the weaker row of each pair that is one building: each is the other's best fit."""
    a, b = (plane.metres(table[SIDES].to_numpy().reshape(-1, 2)).reshape(-1, 4) for table in (own, rivals))
    i, j = overlapping(a, b)
    namesakes = own["feature"].to_numpy()[i] == rivals["feature"].to_numpy()[j]  # tells apart footprints on one spot
    pairs = pd.DataFrame({"own": i, "rival": j, "fit": np.where(namesakes, 2, iou(a[i], b[j]))})
    pairs = pairs[intersection(a[i], b[j]) >= SAME_SHARE * np.minimum(area(a[i]), area(b[j]))]
    pairs = pairs.sort_values("fit", ascending=False, kind="stable")
    pairs = pairs[~pairs.duplicated("own") & ~pairs.duplicated("rival")]
    both = pd.concat(
        [own.iloc[pairs["own"]].reset_index(drop=True), rivals.iloc[pairs["rival"]].reset_index(drop=True)]
    )
    unordered = both.groupby(level=0)["datetime"].transform("count").to_numpy() == 1
    both["damage"] = both["class"].map(NO_DAMAGE).fillna(0) * unordered
    ranked = both.sort_values(["assessed", "damage", "datetime", "created", "key"], na_position="first")
    return ranked["key"][~ranked.index.duplicated()].to_numpy()


def _repeated_blanks(connection: sa.Connection, collection: str) -> NDArray[np.int64]:
    """The keys of footprints with no outline that another run lists too, with the same id and attributes."""
    c = BUILDINGS.c
    blank = (c.collection == collection) & (c.standing == sa.true()) & (c.cell == NOWHERE)
    rows = connection.execute(sa.select(c.key, c.properties).where(blank)).all()
    said = pd.Series({row.key: repr(row.properties | {"run_id": None}) for row in rows}, dtype=object).sort_index()
    return said.index[said.duplicated(keep="last")].to_numpy()


def _hide(connection: sa.Connection, keys: Any) -> None:
    if len(keys):
        connection.execute(BUILDINGS.update().where(BUILDINGS.c.key.in_(keys.tolist())).values(standing=False))
