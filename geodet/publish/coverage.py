"""The layer `coverage`: what became of each scene's ground, and when the scene was taken."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.classes import Classes
from geodet.detect.visits import Visit
from geodet.lonlat import conform
from geodet.publish.fields import TIME
from geodet.publish.formats import export
from geodet.publish.layer import write_layer
from geodet.publish.record import Source

_SURE_DATES = ("option", "stac")


def described(ground: GeoDataFrame, sources: Sequence[Source]) -> GeoDataFrame:
    """Shapes with `scene` and `status`, as the layer holds them."""
    by_name = {source.name: source for source in sources}
    # A photo that could not be read has a row here, but is no source.
    of_rows = [by_name.get(name) or Source(name, "") for name in ground["scene"]]
    return ground.set_geometry(conform(ground.geometry.to_numpy()), crs=ground.crs).assign(
        datetime=pd.to_datetime([source.captured_utc for source in of_rows], utc=True).astype(TIME),
        date_source=pd.array([source.date_source for source in of_rows], "string"),
        scene_id=pd.array([source.scene_id for source in of_rows], "string"),
    )


def write_coverage(folder: Path, coverage: GeoDataFrame, kind: str = "Polygon") -> None:
    export(write_layer(folder / "coverage.parquet", [coverage], kind), folder / "coverage.geojson")


def visits(coverage: GeoDataFrame, classes: Classes, clipped: bool, made: float = 0) -> list[Visit]:
    """One for each scene. A `clipped` run kept to an area of interest."""
    rows_of: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in coverage.itertuples():
        rows_of[row.scene][row.status] = row
    found = []
    for name, by_status in rows_of.items():
        row = next(iter(by_status.values()))
        visit = Visit(
            scene_id="" if pd.isna(row.scene_id) else row.scene_id,
            name=name,
            ground=by_status["assessed"].geometry if "assessed" in by_status else shapely.Polygon(),
            classes=classes,
            captured=None if pd.isna(row.datetime) else row.datetime.timestamp(),
            sure=str(row.date_source) in _SURE_DATES,
            whole=not clipped and "failed" not in by_status,
            made=made,
        )
        found.append(visit)
    return found
