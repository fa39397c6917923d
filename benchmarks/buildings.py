"""What the coordinator spends on a million footprints, from their file to the run folder.

No pixel is read and no network runs: stand-ins give a box for every house, and a look of the real size for each.
"""

import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import geopandas
import numpy as np
import rasterio
import shapely

from benchmarks.timing import process

PITCH_PX = 40
HOUSE_PX = 24
CRS = "EPSG:32615"
WEST = 360_000
NORTH = 4_100_000
VRT = """<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>{crs}</SRS>
<GeoTransform>{west},0.5,0,{north},0,-0.5</GeoTransform>{bands}</VRTDataset>"""
BAND = """<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource><SourceFilename>{path}</SourceFilename>
<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="256" ySize="256"/>
<DstRect xOff="0" yOff="0" xSize="{side}" ySize="{side}"/></SimpleSource></VRTRasterBand>"""


def measure(work, data, quick):
    houses_across = 100 if quick else 1000
    figures = {}
    for scenes_across in 2, 20:
        folder = work / f"buildings-{houses_across}-{scenes_across}"
        if not folder.exists():
            _build(folder, houses_across, scenes_across)
        shutil.rmtree(folder / "out", ignore_errors=True)
        wall, peak = process([sys.executable, "-m", __name__, folder])
        label = f"{houses_across**2:,} footprints on {scenes_across**2} scenes"
        figures |= {f"{label} (s)": wall, f"{label} (GB)": peak}
    return figures


def _build(folder, houses_across, scenes_across):
    """Scenes that overlap by a house, and footprints that lie 3 m off."""
    from tests.pipeline.painted_grader import save_grader

    (folder / "scenes").mkdir(parents=True)
    save_grader(folder / "grader")
    noise = folder / "noise.tif"
    with rasterio.open(noise, "w", "GTiff", 256, 256, 3, CRS, rasterio.Affine.scale(2, -2), "uint8") as file:
        file.write(np.random.default_rng(0).integers(40, 200, (3, 256, 256), np.uint8))
    step = houses_across // scenes_across * PITCH_PX
    side = step + PITCH_PX
    bands = "".join(BAND.format(band=band, path=noise, side=side) for band in (1, 2, 3))
    for row, column in np.ndindex(scenes_across, scenes_across):
        text = VRT.format(side=side, crs=CRS, west=WEST + column * step / 2, north=NORTH - row * step / 2, bands=bands)
        (folder / f"scenes/{row}-{column}.vrt").write_text(text)
    left, top = np.mgrid[:houses_across, :houses_across].reshape(2, -1) * PITCH_PX + 8
    west = WEST + 3 + left / 2
    north = NORTH - top / 2
    outlines = shapely.box(west, north - HOUSE_PX / 2, west + HOUSE_PX / 2, north)
    columns = {"osm_id": np.arange(len(outlines)), "building": "yes"}
    geopandas.GeoDataFrame(columns, geometry=outlines, crs=CRS).to_parquet(folder / "footprints.parquet")


def _detect_task(detector, task, min_score, thumbnail_scale):
    from geodet.boxes import Boxes
    from geodet.detect.frame import Frame
    from geodet.detect.tasks import TileResult
    from geodet.detect.tiles import sight

    frame = Frame(task.grid)
    results = []
    for tile in task.tiles:
        first = (8 - np.round(tile.offset)) % PITCH_PX
        xy = np.mgrid[first[0] : tile.width - HOUSE_PX : PITCH_PX, first[1] : tile.height - HOUSE_PX : PITCH_PX]
        xy = xy.reshape(2, -1).T
        boxes = Boxes(np.hstack([xy, xy + HOUSE_PX]), np.full(len(xy), 0.8), np.zeros(len(xy), int))
        seen = sight(boxes, frame.window(tile).tolist(), tile.number)
        results.append(TileResult(tile.number, seen, frame.from_map(tile.outline)))
    return results, 0


def _look(grader, scene, buildings, before_scenes):
    from geodet.grade.looks import look_type

    looks = np.zeros(len(buildings), look_type(3))
    looks["glance"] = looks["close"] = np.log([0.8, 0.1, 0.1])
    looks["ring"] = np.nan
    return looks


def main(folder):
    from distributed import Client

    from geodet.pipeline.run import execute
    from geodet.settings import RunSettings

    files = {"footprints": folder / "footprints.parquet", "grader": folder / "grader", "out": folder / "out"}
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        patch("geodet.pipeline.task.detect_task", _detect_task),
        patch("geodet.pipeline.task.load_detector"),
        patch("geodet.pipeline.task.load_grader"),
        patch("geodet.pipeline.remote.model_files", lambda model, with_graphs: {}),
        patch("geodet.grade.looks.look", _look),
        Client(processes=False, n_workers=1, threads_per_worker=1, **loopback) as client,
    ):
        print(execute(RunSettings(inputs=folder / "scenes", device="cpu", **files), client=client))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
