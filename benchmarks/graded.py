"""Labelled folders as the shipped models grade them, with the true outlines as footprints."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import geopandas
import numpy as np

import geodet
from geodet.event.event import Event

CLASSES = ["undamaged", "damaged", "destroyed"]


@dataclass(frozen=True)
class Graded:
    """A value for each building that has a true class and lies on assessed ground."""

    truth: np.ndarray
    label: np.ndarray
    """-1 where it was not detected."""
    probability: np.ndarray
    embedding: np.ndarray
    lonlat: np.ndarray
    disaster: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


def graded(work: Path, folder: Path) -> Graded:
    """The run is kept in `work`. After the models have changed, a new one takes its place."""
    labels = geopandas.read_file(folder / "buildings.geojson")
    footprints = geopandas.GeoDataFrame({"row": labels.index}, geometry=labels.geometry)
    out = work / "graded"
    geodet.run(sorted(folder.glob("*.tif")), footprints=footprints, out=out, collection=folder.name)
    return read_graded(Event.open(out, folder.name), folder)


def read_graded(event: Event, folder: Path) -> Graded:
    labels = geopandas.read_file(folder / "buildings.geojson")
    images = json.loads((folder / "annotations.json").read_text())["images"]
    disasters = {image["file_name"]: image.get("event", "") for image in images}
    numbers = {name: number for number, name in enumerate(CLASSES)}
    table = event.buildings.table
    truth = labels["class"].map(numbers).reindex(event.buildings.read()["row"]).to_numpy(float)
    every = Graded(
        np.nan_to_num(truth, nan=-1).astype(int),
        np.array([numbers.get(name, -1) for name in table["model_class"]]),
        table[[f"model_p_{name}" for name in CLASSES]].to_numpy(float),
        event.buildings.embeddings()[0],
        table[["lon", "lat"]].to_numpy(float),
        np.array([disasters.get(scene, "") for scene in table["scene"]]),
    )
    return every.take((every.truth >= 0) & (table["model_class"] != "not_assessed").to_numpy(bool))
