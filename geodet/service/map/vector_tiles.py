"""A run's buildings, held in memory as columns, and cut into vector tiles."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from geodet.boxes import Floats, Integers
from geodet.errors import NotFoundError
from geodet.publish.folder import RunFolder
from geodet.publish.layer import Layer
from geodet.service.map import mvt

OUTLINE_ZOOM = 15  # From here on a house is some pixels wide, and is drawn by its outline. Before, it is a dot.
DOT_SQUARES = 96  # Along a tile's side. A square is about a dot wide, so more dots would only hide each other.
MARGIN = mvt.EXTENT // 64  # Outlines are cut this far outside a tile, so that the cut is not drawn.
MAX_LATITUDE = 85.0511  # Where Web Mercator ends.
SIDES = ["xmin", "ymin", "xmax", "ymax"]


def mercator(lonlat: Floats) -> Floats:
    """Web Mercator, as shares of the world's width from its top left corner."""
    latitude = np.radians(lonlat[:, 1].clip(-MAX_LATITUDE, MAX_LATITUDE))
    return np.column_stack([0.5 + lonlat[:, 0] / 360, 0.5 - np.arcsinh(np.tan(latitude)) / (2 * np.pi)])


class VectorTiles:
    """A run's buildings, then its unmatched detections. A feature's id is its row number, counted through both."""

    def __init__(self, run: RunFolder) -> None:
        self._layers: dict[str, _Features] = {}
        self.classes = run.classes
        for layer in run.standing():
            features = _Features(layer, first=len(self))
            self._layers[layer.name] = features
            self.classes = self.classes.including(*sorted(features.classes, key=self.classes.rank, reverse=True))

    def __len__(self) -> int:
        return sum(len(features.percent) for features in self._layers.values())

    def histogram(self, layer: str, name: str) -> list[int]:
        """How many of a class have each score in percent. It is empty if the run has no such layer."""
        return self._layers[layer].histogram(name) if layer in self._layers else []

    def details(self, number: int) -> dict[str, Any]:
        """The attributes of the feature that has this id in the tiles."""
        for features in self._layers.values():
            if 0 <= number - features.first < len(features.percent):
                return features.attributes.slice(number - features.first, 1).to_pylist()[0]
        raise NotFoundError(f"building {number}", "is not in this run", "Reload the map")

    def tile(self, x: int, y: int, z: int) -> bytes:
        return b"".join(mvt.layer(name, each.in_tile(x, y, z), each.classes) for name, each in self._layers.items())


class _Features:
    def __init__(self, layer: Layer, first: int) -> None:
        self.first = first
        schema = layer.schema.append(pa.field("bbox", pa.struct(dict.fromkeys(SIDES, pa.float64()))))
        table = pa.Table.from_batches(layer.batches(schema.names), schema)
        self.attributes = table.drop_columns(["geometry", "bbox"])
        self._class_index, names = pd.factorize(table["class"].to_numpy())
        self.classes: list[str] = names.tolist()
        # A footprint without a score passes every score filter. The 1e-6 keeps 0.29 from being 28%.
        self.percent = (np.nan_to_num(table["score"].to_numpy().astype(float), nan=1) * 100 + 1e-6).astype(int)
        self._wkb = table["geometry"].to_numpy()
        west, south, east, north = (side.to_numpy() for side in table["bbox"].flatten())
        self._top_left = mercator(np.column_stack([west, north]))
        self._bottom_right = mercator(np.column_stack([east, south]))

    def histogram(self, name: str) -> list[int]:
        of_class = self._class_index == (self.classes.index(name) if name in self.classes else len(self.classes))
        return np.bincount(self.percent[of_class], minlength=mvt.SCORES).tolist()

    def in_tile(self, x: int, y: int, z: int) -> list[bytes]:
        origin = np.array([x, y]) / 2**z
        meets = (self._bottom_right >= origin) & (self._top_left < origin + 1 / 2**z)
        rows = np.flatnonzero(meets[:, 0] & meets[:, 1])
        draw = self._outlines if z >= OUTLINE_ZOOM else self._dots
        return list(draw(rows, origin, 2**z * mvt.EXTENT))

    def _outlines(self, rows: Integers, origin: Floats, scale: int) -> Iterator[bytes]:
        shapes = shapely.transform(shapely.from_wkb(self._wkb[rows]), lambda xy: (mercator(xy) - origin) * scale)
        shapes = shapely.clip_by_rect(shapes, -MARGIN, -MARGIN, mvt.EXTENT + MARGIN, mvt.EXTENT + MARGIN)
        numbers = (self.first + rows).tolist()
        attributes = np.column_stack([self._class_index[rows], self.percent[rows]]).tolist()
        for index, outline in mvt.polygons(shapes):
            yield mvt.feature_id(numbers[index]) + mvt.attributes(*attributes[index]) + outline

    def _dots(self, rows: Integers, origin: Floats, scale: int) -> Iterator[bytes]:
        """Keep the best score of each class in each square, so that no filter ever hides a square that has a match."""
        top_left = self._top_left[rows]
        bottom_right = self._bottom_right[rows]
        cut_at_180 = bottom_right - top_left > 0.5
        xy = (np.where(cut_at_180, top_left, (top_left + bottom_right) / 2) - origin) * scale
        inside = ((xy >= 0) & (xy < mvt.EXTENT)).all(axis=1)
        xy = xy[inside]
        class_index = self._class_index[rows[inside]]
        percent = self.percent[rows[inside]]
        square = (xy * (DOT_SQUARES / mvt.EXTENT)).astype(int) @ (DOT_SQUARES, 1)
        best = pd.Series(percent).groupby(class_index * DOT_SQUARES**2 + square).idxmax().to_numpy(int)
        kind = class_index[best] * mvt.SCORES + percent[best]
        for number in np.unique(kind).tolist():
            yield mvt.attributes(*divmod(number, mvt.SCORES)) + mvt.points(xy[best[kind == number]])
