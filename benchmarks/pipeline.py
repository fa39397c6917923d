"""What the pipeline adds to a run: many small files against one, and resuming against starting afresh."""

import shutil
import threading
from contextlib import suppress
from itertools import product
from pathlib import Path

import rasterio
from rasterio.windows import Window

from benchmarks.timing import GEODET, Cost, process
from geodet.pipeline.run import execute
from geodet.pipeline.status import CancelledError
from geodet.settings import RunSettings

FILE_PX = 832  # 500 files of this size are about as large as an 18681 px scene.


def build(work: Path, data: Path, rows: int, columns: int) -> tuple[Path, Path]:
    """The same real imagery as one file, and as a folder of files that abut."""
    whole = work / f"whole-{rows}x{columns}.tif"
    folder = work / f"files-{rows}x{columns}"
    if whole.exists():
        return whole, folder
    folder.mkdir(exist_ok=True)
    sources = sorted((data / "xbd/test").glob("*.tif"))
    profile = {"driver": "GTiff", "count": 3, "dtype": "uint8", "crs": "EPSG:32615", "tiled": True}
    profile |= {"compress": "jpeg", "photometric": "ycbcr"}
    size = {"width": columns * FILE_PX, "height": rows * FILE_PX}
    grid = rasterio.Affine(0.5, 0, 360_000, 0, -0.5, 4_100_000)
    with (
        rasterio.Env(GDAL_CACHEMAX=1 << 30),
        rasterio.open(work / "draft.tif", "w", transform=grid, **size, **profile) as mosaic,
    ):
        for number, (row, column) in enumerate(product(range(rows), range(columns))):
            with rasterio.open(sources[number % len(sources)]) as source:
                pixels = source.read([1, 2, 3], window=Window(0, 0, FILE_PX, FILE_PX))
            window = Window(column * FILE_PX, row * FILE_PX, FILE_PX, FILE_PX)
            mosaic.write(pixels, window=window)
            place = {"width": FILE_PX, "height": FILE_PX, "transform": mosaic.window_transform(window)}
            with rasterio.open(folder / f"{number}.tif", "w", **place, **profile) as part:
                part.write(pixels)
    return (work / "draft.tif").rename(whole), folder


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    rows, columns = (4, 5) if quick else (20, 25)
    whole, folder = build(work, data, rows, columns)
    out = work / "pipeline-out"
    cancel = threading.Event()
    shutil.rmtree(out, ignore_errors=True)
    with suppress(CancelledError):
        settings = RunSettings(inputs=[whole], out=out, collection="resumed")
        execute(settings, cancel=cancel, progress=lambda _, done, total: 3 * done > 2 * total and cancel.set())

    def run(imagery: Path, collection: str, catalog: Path = out) -> Cost:
        return process([*GEODET, "run", imagery, "--out", catalog, "--collection", collection])

    resumed = run(whole, "resumed")
    one = run(whole, "one", out / "fresh")
    many = run(folder, "many")
    return {
        "one file (s)": one.seconds,
        f"{rows * columns} files of the same area (s)": many.seconds,
        f"{rows * columns} files of the same area (GB)": many.gigabytes,
        "one file, resumed two thirds through (s)": resumed.seconds,
        "one file, already finished (s)": run(whole, "resumed").seconds,
    }
