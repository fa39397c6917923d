"""What it costs to run again, as a share of a fresh run: with a tenth more files, new zones, and new footprints."""

import os
import shutil

import geopandas
import numpy as np
import shapely

from benchmarks.pipeline import build
from benchmarks.timing import GEODET, process
from geodet.publish.folder import find_runs


def measure(work, data, quick):
    rows, columns = (11, 2) if quick else (22, 25)
    _, source = build(work, data, rows, columns)
    files = [source / f"{number}.tif" for number in range(rows * columns)]
    early = len(files) * 10 // 11
    home = work / "deliveries"
    shutil.rmtree(home, ignore_errors=True)
    (home / "flight").mkdir(parents=True)

    def run(out, *options):
        """Seconds by the clock, and of CPU time."""
        spent = _cpu_seconds()
        wall, _ = process([*GEODET, "run", home / "flight", "--out", home / out, "--device", "cpu", *options])
        return np.array([wall, _cpu_seconds() - spent])

    for file in files[:early]:
        shutil.copy(file, home / "flight")
    run("growing")
    for file in files[early:]:
        shutil.copy(file, home / "flight")
    grown = run("growing")
    whole = run("fresh")

    (fresh,) = find_runs(home / "fresh")
    _write_vectors(fresh.layer("buildings").read(), home)
    zoned = run("growing", "--zones", home / "zones.gpkg")
    whole_mapped = run("fresh-mapped", "--footprints", home / "footprints.gpkg")
    mapped = run("growing", "--footprints", home / "footprints.gpkg")
    revised = run("growing", "--footprints", home / "revised.gpkg")
    figures = {
        f"a fresh run of {len(files)} files (s, {{}})": whole,
        "the same after a run of ten elevenths of them (share, {})": grown / whole,
        "new zones (share, {})": zoned / whole,
        "a fresh run with footprints (s, {})": whole_mapped,
        "footprints where there were none (share, {})": mapped / whole_mapped,
        "footprints that are redrawn in a tenth of the area (share, {})": revised / whole_mapped,
    }
    return {
        label.format(clock): pair[at] for at, clock in enumerate(("wall", "CPU")) for label, pair in figures.items()
    }


def _cpu_seconds():
    return os.times().children_user + os.times().children_system


def _write_vectors(buildings, home):
    """The footprints are the outlines that a run drew, so no building is looked at as it was before."""
    west, south, east, north = buildings.total_bounds
    middle = (south + north) / 2
    halves = [shapely.box(west, south, east, middle), shapely.box(west, middle, east, north)]
    geopandas.GeoDataFrame({"name": ["South", "North"]}, geometry=halves, crs=4326).to_file(home / "zones.gpkg")
    footprints = buildings[["geometry"]].copy()
    footprints.to_file(home / "footprints.gpkg")
    redrawn = footprints.bounds["miny"] < south + (north - south) / 10
    footprints.loc[redrawn, "geometry"] = footprints[redrawn].scale(1.05, 1.05)
    footprints.to_file(home / "revised.gpkg")
