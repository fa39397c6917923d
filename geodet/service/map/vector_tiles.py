"""A run's buildings, held in memory as columns, and cut into vector tiles."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from geodet.boxes import Floats
from geodet.errors import NotFoundError
from geodet.index.ingest import building_layers
from geodet.publish.folder import RunFolder
from geodet.service.map import mvt

OUTLINE_ZOOM = 15  # From here on a house is some pixels wide, and is drawn by its outline. Before, it is a dot.
DOT_CELLS = 96  # Along a tile's side. A cell is about a dot wide, so more dots would only hide each other.
MARGIN = mvt.EXTENT // 64  # Outlines are cut this far outside a tile, so that the cut is not drawn.
MAX_LATITUDE = 85.0511  # Where Web Mercator ends.
GEOMETRY_COLUMNS = ["geometry", "bbox.xmin", "bbox.ymin", "bbox.xmax", "bbox.ymax"]


def mercator(lonlat: Floats) -> Floats:
    """Web Mercator, as shares of the world's width from its top left corner."""
    latitude = np.radians(lonlat[:, 1].clip(-MAX_LATITUDE, MAX_LATITUDE))
    return np.column_stack([0.5 + lonlat[:, 0] / 360, 0.5 - np.arcsinh(np.tan(latitude)) / (2 * np.pi)])


class Buildings:
    """Footprints and the detections that match none, if the run had footprints; otherwise its detections."""

    def __init__(self, run: RunFolder) -> None:
        tables = [pq.read_table(layer.path).flatten() for layer in building_layers(run)]

        def column(name: str) -> Any:
            return np.concatenate([table[name].to_numpy() for table in tables])

        found, found_names = pd.factorize(column("class"))
        self.classes = list(dict.fromkeys([*run.counts, *found_names]))
        self.class_index = np.array([self.classes.index(name) for name in found_names], int)[found]
        # A footprint without a score passes every score filter. The 1e-6 keeps 0.29 from being 28%.
        self.percent = (np.nan_to_num(column("score").astype(float), nan=1) * 100 + 1e-6).astype(int)
        self.wkb = column("geometry")
        self.low = mercator(np.column_stack([column("bbox.xmin"), column("bbox.ymax")]))
        self.high = mercator(np.column_stack([column("bbox.xmax"), column("bbox.ymin")]))
        self.tables = [table.drop_columns(GEOMETRY_COLUMNS) for table in tables]

    def histogram(self) -> dict[str, list[int]]:
        """For each class, how many buildings have each score in percent."""
        return {
            name: np.bincount(self.percent[self.class_index == index], minlength=mvt.SCORES).tolist()
            for index, name in enumerate(self.classes)
        }

    def details(self, number: int) -> dict[str, Any]:
        """The attributes of the building that has this id in the tiles."""
        row = number
        for table in self.tables:
            if 0 <= row < len(table):
                return table.slice(row, 1).to_pylist()[0]
            row -= len(table)
        raise NotFoundError(f"building {number}", "is not in this run", "Reload the map")

    def tile(self, x: int, y: int, z: int) -> bytes:
        left, top, right, bottom = np.array([x, y, x + 1, y + 1]) / 2**z
        across = (self.high[:, 0] >= left) & (self.low[:, 0] < right)
        rows = np.flatnonzero(across & (self.high[:, 1] >= top) & (self.low[:, 1] < bottom))
        draw = self._outlines if z >= OUTLINE_ZOOM else self._dots
        return mvt.tile(draw(rows, np.array([left, top]), 2**z * mvt.EXTENT), self.classes)

    def _outlines(self, rows: Any, origin: Floats, scale: int) -> Iterator[bytes]:
        shapes = shapely.transform(shapely.from_wkb(self.wkb[rows]), lambda xy: (mercator(xy) - origin) * scale)
        shapes = shapely.clip_by_rect(shapes, -MARGIN, -MARGIN, mvt.EXTENT + MARGIN, mvt.EXTENT + MARGIN)
        attributes = np.column_stack([rows, self.class_index[rows], self.percent[rows]]).tolist()
        return (mvt.attributes(*attributes[index]) + outline for index, outline in mvt.polygons(shapes))

    def _dots(self, rows: Any, origin: Floats, scale: int) -> Iterator[bytes]:
        """Keep the best score of each class in each cell, so that no filter ever hides a cell that has a match."""
        low, high = self.low[rows], self.high[rows]
        centres = np.where(high - low > 0.5, low, (low + high) / 2)  # One cut at 180 degrees spans the world.
        xy = (centres - origin) * scale
        inside = ((xy >= 0) & (xy < mvt.EXTENT)).all(axis=1)
        xy, class_index, percent = xy[inside], self.class_index[rows[inside]], self.percent[rows[inside]]
        cell = (xy * (DOT_CELLS / mvt.EXTENT)).astype(int) @ (DOT_CELLS, 1)
        best = pd.Series(percent).groupby(class_index * DOT_CELLS**2 + cell).idxmax().to_numpy(int)
        kind = class_index[best] * mvt.SCORES + percent[best]
        for number in np.unique(kind).tolist():
            yield mvt.attributes(0, *divmod(number, mvt.SCORES)) + mvt.points(xy[best[kind == number]])
