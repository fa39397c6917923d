"""geodet finds damaged buildings in post-disaster imagery."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client
    from geopandas import GeoDataFrame

    from geodet.pipeline.status import Progress

Input = str | os.PathLike[str]


def run(
    inputs: Input | Iterable[Input] = (),
    *,
    config: Input | None = None,
    client: "Client | None" = None,
    progress: "Progress | None" = None,
    **options: Any,
) -> "GeoDataFrame":
    """Do what `geodet run` does, and return the buildings in longitude and latitude.

    `options` are the fields of `geodet.settings.RunSettings`, and override the YAML file `config`; `aoi`, `footprints`
    and `zones` may be GeoDataFrames. `client` is a Dask cluster to use. The summary is in the table's `attrs`, and
    `read(buildings.attrs["folder"], "zones")` gives another layer. A partial result comes with a warning.
    """
    from dataclasses import asdict

    from geodet.pipeline.run import execute
    from geodet.settings import RunSettings

    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    settings = RunSettings.load(config, options | ({"inputs": inputs} if inputs else {}))
    summary = execute(settings, client=client, progress=progress)
    if summary.failures:
        message = f"Partial result: {len(summary.failures)} inputs were not read in full. {summary.failures[0]}"
        warnings.warn(message, stacklevel=2)
    buildings = read(summary.folder)
    if "id" not in buildings:  # Footprints may have their own.
        buildings.insert(0, "id", buildings["building_id"])
    buildings.attrs = asdict(summary) | {"folder": str(summary.folder)}
    return buildings


def read(folder: Input, layer: str = "buildings") -> "GeoDataFrame":
    """A run's `buildings`, `detections` or `coverage`; or if it has them, `unmatched`, `zones` or `superseded`."""
    from geodet.publish.folder import RunFolder

    return RunFolder(Path(folder).expanduser()).layer(layer).read()
