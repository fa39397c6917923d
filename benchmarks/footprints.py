"""What 5,000,000 footprints on S3 add to a run of a 1 km2 scene. They are laid out as Overture's are."""

import json
import os
import resource
import shutil
from itertools import product
from unittest import mock

import numpy as np
import pyarrow
import pyarrow.parquet
import rasterio
import shapely
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from benchmarks.timing import GEODET, process
from tests.imagery.servers import local_cloud, put_object, s3_server

SCENE_M = 1000
FILES = 10
GROUPS_PER_FILE = 10
GROUP_COLUMNS = 250
GROUP_ROWS = 200
"""Houses in a row group, which covers one block of ground."""
SPACING_DEGREES = 0.0003
HOUSE_DEGREES = 0.00012
EDGES = ("xmin", "ymin", "xmax", "ymax")


def measure(work, data, quick):
    scene = _scene(work / "square-km.tif", data)
    with rasterio.open(scene) as raster:
        bounds = transform_bounds(raster.crs, 4326, *raster.bounds)
    centre = shapely.box(*bounds).centroid
    shrink = 10 if quick else 1
    count = FILES * GROUPS_PER_FILE * GROUP_COLUMNS * GROUP_ROWS // shrink**2
    folder = work / f"overture-{count}"
    if not folder.exists():
        _write_footprints(work / "draft-overture", centre, shrink).rename(folder)
    zone = work / "whole-county.geojson"
    zone.write_text(shapely.to_geojson(centre.buffer(1, cap_style="square")))

    with s3_server() as endpoint, mock.patch.dict(os.environ, local_cloud(endpoint)):
        for path in sorted(folder.iterdir()):
            put_object(endpoint, path, f"release/theme=buildings/type=building/{path.name}")
        with_footprints = ["--footprints", "s3://imagery/release/theme=buildings/type=building/"]
        _run(work, scene)  # Fills the caches.
        cases = {
            "no footprints": [],
            f"{count:,} footprints": with_footprints,
            f"{count:,} footprints, all counted in a zone": [*with_footprints, "--zones", zone],
        }
        figures = {}
        for name, options in cases.items():
            for unit, figure in zip(("s", "CPU s", "GB"), _run(work, scene, *options), strict=True):
                figures[f"{name} ({unit})"] = figure
    return figures


def _run(work, scene, *options):
    """Wall seconds, CPU seconds (not the server's) and peak GB."""
    out = work / "footprints-out"
    shutil.rmtree(out, ignore_errors=True)
    before = _children_cpu_s()
    wall_s, peak_gb = process([*GEODET, "run", scene, "--out", out, *options])
    return wall_s, _children_cpu_s() - before, peak_gb


def _children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _scene(path, data):
    """Part of Joplin, repeated to fill a square kilometre at 0.5 m."""
    with rasterio.open(data / "scenes/joplin_after.tif") as source:
        pixels = np.tile(source.read([1, 2, 3], window=Window(1000, 500, SCENE_M, SCENE_M)), (1, 2, 2))
    place = {"crs": "EPSG:32615", "transform": rasterio.Affine(0.5, 0, 360_000, 0, -0.5, 4_100_000)}
    with rasterio.open(path, "w", "GTiff", 2 * SCENE_M, 2 * SCENE_M, 3, dtype="uint8", tiled=True, **place) as scene:
        scene.write(pixels)
    return path


def _write_footprints(folder, centre, shrink):
    """The scene lies on the corner of four row groups in two files, which is the worst case."""
    folder.mkdir(exist_ok=True)
    size = np.array([GROUP_COLUMNS, GROUP_ROWS]) // shrink
    in_group = np.array(list(product(range(size[0]), range(size[1]))))
    random = np.random.default_rng(0)
    for number in range(FILES):
        groups = []
        for group in range(GROUPS_PER_FILE):
            steps = in_group + size * (number - FILES // 2, group - GROUPS_PER_FILE // 2)
            steps = steps + random.uniform(0, 0.4, steps.shape)
            groups.append(_houses(steps * SPACING_DEGREES + (centre.x, centre.y), random))
        path = folder / f"part-{number:05}.zstd.parquet"
        pyarrow.parquet.write_table(pyarrow.concat_tables(groups), path, len(in_group), compression="zstd")
    return folder


def _houses(corners, random):
    count = len(corners)
    bounds = np.hstack([corners, corners + HOUSE_DEGREES]).round(7)
    columns = {
        "id": pyarrow.array(random.integers(0, 1 << 62, count)).cast(pyarrow.string()),
        "geometry": pyarrow.array(shapely.to_wkb(shapely.box(*bounds.T)), pyarrow.binary()),
        "bbox": pyarrow.StructArray.from_arrays(list(bounds.T.astype("f4")), EDGES),
        "height": random.uniform(3, 12, count).round(1),
        "sources": pyarrow.repeat([{"dataset": "OpenStreetMap", "confidence": 0.9}], count),
    }
    covering = {"bbox": {edge: ["bbox", edge] for edge in EDGES}}
    described = {"encoding": "WKB", "geometry_types": ["Polygon"], "covering": covering}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": described}}
    return pyarrow.table(columns, metadata={"geo": json.dumps(geo)})
