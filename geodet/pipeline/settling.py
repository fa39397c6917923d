"""The settling stage: asks the standing rule about the drafts, and sorts their rows into the run's layers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas import GeoDataFrame

from geodet.boxes import Integers
from geodet.classes import NOT_ASSESSED
from geodet.detect.standing import settle
from geodet.detect.verdict import Verdict
from geodet.detect.visits import Visit
from geodet.grade.buildings import FOOTPRINTS, NONE
from geodet.pipeline.drafts import Drafts
from geodet.pipeline.plan import Plan
from geodet.pipeline.rows import AREA_DECIMALS
from geodet.publish import coverage, fields
from geodet.publish.layer import PIECE_ROWS, Layer, LayerWriter, write_layer
from geodet.publish.record import Run
from geodet.vectors.columns import apart_from
from geodet.vectors.read import LONLAT
from geodet.vectors.sizes import areas_m2


def settle_run(plan: Plan, drafts: Drafts, run: Run, folder: Path) -> None:
    """The drafts are used up."""
    visits = coverage.visits(run.coverage, run.classes, clipped=run.settings["area"])
    _settle_detections(drafts.detections, visits, folder)
    _settle_buildings(plan, drafts.buildings, visits, folder)
    for draft in drafts.detections, drafts.buildings:
        draft.path.unlink(missing_ok=True)


def _settle_detections(draft: Layer, visits: Sequence[Visit], folder: Path) -> None:
    read = partial(_sightings, draft, visits)
    verdict = settle(visits, read)
    target = folder / "detections.parquet"
    if _changes_nothing(verdict):
        draft.path.replace(target)
    else:
        standing = (piece[piece["stands"]] for _, piece in verdict.applied(read()))
        write_layer(target, chain([draft.empty()], standing))


def _settle_buildings(plan: Plan, draft: Layer, visits: Sequence[Visit], folder: Path) -> None:
    """Write `buildings`; `unmatched` if any were known beforehand; and `superseded` if any sighting gave way."""
    read = partial(_sightings, draft, visits)
    verdict = settle(visits, read)
    if _changes_nothing(verdict) and not plan.knows_buildings:
        draft.path.replace(folder / "buildings.parquet")
        return

    footprints = _Footprints(plan, draft.empty())
    like = footprints.described(draft.empty())
    with ExitStack() as stack:

        def writer(name: str, columns: GeoDataFrame) -> LayerWriter:
            return stack.enter_context(closing(LayerWriter(folder / f"{name}.parquet", columns)))

        buildings = writer("buildings", like)
        unmatched = writer("unmatched", _as_unmatched(plan, draft.empty())) if plan.knows_buildings else None
        fate = {name: pd.Series(dtype=kind) for name, kind in fields.SUPERSEDED.items()}
        superseded = None if _changes_nothing(verdict) else writer("superseded", like.assign(**fate))

        for seen, settled in verdict.applied(read()):
            if superseded:
                superseded.add(footprints.described(_fallen(seen, settled)))
            standing = settled.loc[settled["stands"], draft.schema.names]
            found_in = standing["found_in"]
            if unmatched:
                unmatched.add(_as_unmatched(plan, standing[found_in == fields.UNMATCHED]))
            footprints.hold(standing[found_in == FOOTPRINTS])
            buildings.add(footprints.described(standing[~found_in.isin([FOOTPRINTS, fields.UNMATCHED])]))
        for piece in footprints.each_once():
            buildings.add(piece)
        for each in filter(None, (buildings, unmatched, superseded)):
            each.finish()


def _sightings(draft: Layer, visits: Sequence[Visit]) -> Iterator[GeoDataFrame]:
    names = pd.Index([visit.name for visit in visits])
    return (piece.assign(visit=names.get_indexer(piece["scene"])) for piece in draft.pieces())


def _changes_nothing(verdict: Verdict) -> bool:
    return verdict.fallen.empty and not verdict.outlines


def _fallen(seen: GeoDataFrame, settled: GeoDataFrame) -> GeoDataFrame:
    """The sightings that gave way, and as first seen, those whose outline was made whole."""
    fates = settled[list(fields.SUPERSEDED)]
    fates = fates.assign(why=fates["why"].mask(settled["joined"], fields.JOINED))
    return seen.drop(columns="visit").join(fates)[settled["joined"] | ~settled["stands"]]


def _as_unmatched(plan: Plan, rows: GeoDataFrame) -> GeoDataFrame:
    return rows.assign(id=rows["building_id"])[[*fields.unmatched(plan.grades), "geometry"]]


def _attributes(rows: GeoDataFrame) -> pa.Table:
    """Arrow's tables can be put end to end without a copy."""
    return pa.Table.from_pandas(pd.DataFrame(rows.drop(columns="geometry")), preserve_index=False)


class _Footprints:
    """Gives rows their footprint's own columns, and gives every footprint one row, in the order of the file."""

    def __init__(self, plan: Plan, no_rows: GeoDataFrame) -> None:
        self._footprints = plan.footprints
        self._model = plan.model.card.name
        self._graded = [_attributes(no_rows)]
        self._own = None
        if self._footprints is not None:
            ours = [*no_rows.columns, *fields.SUPERSEDED]
            own = self._footprints.columns.drop(columns="building_id").assign(geometry=None)
            own = apart_from(own, ours).drop(columns="geometry")
            # Arrow's types keep whole numbers whole, and dates dates, beside the rows that are no footprint.
            typed = pa.Table.from_pandas(own, preserve_index=False).to_pandas(types_mapper=pd.ArrowDtype)
            self._own = typed.reindex(range(len(own)))
            self._ids = pd.Index(self._footprints.columns["building_id"], object)
            self._graded_row = np.full(len(own), NONE)

    def described(self, rows: GeoDataFrame) -> GeoDataFrame:
        if self._own is None:
            return rows
        own = self._own.reindex(self._numbers(rows)).set_axis(rows.index)
        return GeoDataFrame(pd.concat([rows, own], axis=1))

    def hold(self, standing: GeoDataFrame) -> None:
        if len(standing):
            self._graded_row[self._numbers(standing)] = sum(map(len, self._graded)) + np.arange(len(standing))
            self._graded.append(_attributes(standing).cast(self._graded[0].schema))

    def _numbers(self, rows: GeoDataFrame) -> Integers:
        """Each row's place in the file; NONE if it is no footprint."""
        return self._ids.get_indexer(rows["building_id"].to_numpy(object))

    def each_once(self) -> Iterator[GeoDataFrame]:
        """A footprint that no scene speaks for is not assessed."""
        if self._footprints is None:
            return
        graded = pa.concat_tables(self._graded)
        unseen = {"class": NOT_ASSESSED, "found_in": FOOTPRINTS, "evidence": "none", "model": self._model}
        for start in range(0, len(self._footprints), PIECE_ROWS):
            numbers = np.arange(start, min(start + PIECE_ROWS, len(self._footprints)))
            ids = self._footprints.columns["building_id"].iloc[numbers].to_numpy(object)
            outlines = self._footprints.outlines(numbers)
            held = self._graded_row[numbers]
            rows = graded.take(pa.array(held, mask=held == NONE)).to_pandas().fillna(unseen)
            rows = rows.assign(building_id=ids, area_m2=areas_m2(outlines).round(AREA_DECIMALS))
            yield self.described(GeoDataFrame(rows, geometry=outlines, crs=LONLAT))
