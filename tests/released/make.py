"""Makes catalog.zip: what a user of commit 81636ab has stored, from drawn imagery.

usage: PYTHONPATH=CHECKOUT_OF_81636ab python -P tests/released/make.py

That commit writes the paths of its inputs into its results, so everything happens in one folder that names nobody.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing
from pathlib import Path

import geopandas
import rasterio
import shapely
from PIL import Image
from rasterio.windows import Window

from geodet.demo import write_town

HOME = Path("/tmp/storm")
GEODET = [sys.executable, "-P", "-m", "geodet"]


def geodet(*arguments):
    done = subprocess.run([*GEODET, *arguments, "--out", "out", "--json"], cwd=HOME, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def save_strip(name, left, taken):
    """Narrow, so that the run's pictures stay small. It crosses the tornado's track."""
    with rasterio.open(HOME / "town.tif") as town:
        window = Window(left, 0, 96, town.height)
        profile = town.profile | {"width": window.width, "transform": town.window_transform(window)}
        pixels = town.read(window=window)
    with rasterio.open(HOME / name, "w", **profile) as strip:
        strip.write(pixels)
        strip.update_tags(TIFFTAG_DATETIME=taken)
    return pixels


def save_overlays(detections):
    """Footprints for all but two of the buildings, one on an empty street and one far away; and two zones."""
    west, south, east, north = detections.total_bounds
    middle = (south + north) / 2
    outlines = [*detections.geometry[2:], shapely.box(west, north + 3e-5, west + 2e-5, north + 5e-5)]
    outlines.append(shapely.box(east + 0.1, north, east + 0.1001, north + 0.0001))
    owners = {"id": range(len(outlines)), "use": "home"}
    geopandas.GeoDataFrame(owners, geometry=outlines, crs=4326).to_file(HOME / "footprints.gpkg")
    halves = shapely.box(west, [middle, south], east, [north, middle])
    geopandas.GeoDataFrame({"name": ["North", "South"]}, geometry=halves, crs=4326).to_file(HOME / "zones.gpkg")


def run_jobs():
    """One survey of a building, which succeeds, and one of a file that is no photo, which fails."""
    command = [*GEODET, "serve", "out", "--port", "0", "--root", "photos"]
    with subprocess.Popen(command, cwd=HOME, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]

            def ask(path, inputs=None):
                headers = {"Content-Type": "application/json", "Prefer": "respond-async"}
                body = inputs and json.dumps({"inputs": inputs}).encode()
                return json.load(urllib.request.urlopen(urllib.request.Request(address + path, body, headers)))

            time.sleep(10)
            for name in "wall.jpg", "notes.jpg":
                job = ask("/processes/survey/execution", {"files": name, "building": "school"})
                while ask(f"/jobs/{job['jobID']}")["status"] in ("accepted", "running"):
                    time.sleep(1)
        finally:
            server.terminate()


def main():
    HOME.mkdir()
    (HOME / "photos").mkdir()
    write_town(HOME / "town.tif")
    pixels = save_strip("west.tif", 40, "2024:09:28 12:00:00")
    Image.fromarray(pixels.transpose(1, 2, 0)[460:532]).save(HOME / "photos/wall.jpg")
    (HOME / "photos/notes.jpg").write_text("No photo")

    plain = geodet("run", "west.tif", "--collection", "plain")
    save_overlays(geopandas.read_parquet(HOME / plain["folder"] / "detections.parquet"))
    overlays = ["--footprints", "footprints.gpkg", "--zones", "zones.gpkg"]
    geodet("run", "west.tif", "--collection", "mapped", *overlays)
    run_jobs()

    out = HOME / "out"
    for database in out.glob(".geodet/*.sqlite"):
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for scratch in ".work", ".staging":
        shutil.rmtree(out / scratch)
    shutil.make_archive(Path(__file__).with_name("catalog"), "zip", out)
    shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
