"""Real runs of painted scenes: the same files give the same buildings however they are split into runs."""

import json
import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from geodet.event.event import Event
from geodet.index.buildings import layer
from geodet.index.live import Index
from geodet.index.selection import Query
from geodet.publish.folder import find_runs
from tests.pipeline.conftest import client, paint_model, run  # noqa: F401
from tests.pipeline.painted import CRS, GRID, STRONG, paint, save_part

SIDE = 420
TIMES = ["2024-09-28T10:00:00", "2024-09-28T10:50:00", "2024-09-28T11:40:00", "2024-09-30T09:00:00"]


def plan_town(random):
    corners = np.stack(np.meshgrid(*[np.arange(8, SIDE - 50, 52)] * 2), axis=-1).reshape(-1, 2)
    return np.hstack([corners, corners + random.integers(16, 44, corners.shape)])


def save_scene(path, town, random):
    """Part of the town, with some houses gone and the others regraded, dated by STAC, by a tag, or not at all."""
    pixels = paint([], SIDE)
    for left, top, right, bottom in town[random.random(len(town)) < 0.85]:
        pixels[random.integers(3), top:bottom, left:right] = STRONG
    corner = random.integers(0, 170, 2)
    window = [*corner, *corner + random.integers(170, 250, 2)]
    time = random.choice(TIMES)
    dated_by = random.choice(["stac", "stac", "tag", "nothing"])
    tag = time.replace("-", ":").replace("T", " ") if dated_by == "tag" else None
    save_part(path, pixels, window, crs=random.choice([CRS, CRS, "EPSG:4326"]), taken=tag)
    if dated_by != "stac":
        return path
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": path.stem,
        "geometry": None,
        "properties": {"datetime": f"{time}Z"},
        "links": [],
        "assets": {"visual": {"href": path.name, "type": "image/tiff; application=geotiff", "roles": ["visual"]}},
    }
    path.with_suffix(".json").write_text(json.dumps(item))
    return path.with_suffix(".json")


def save_footprints(path, town):
    (west, north), (east, south) = GRID @ town.T[:2], GRID @ town.T[2:]
    geopandas.GeoDataFrame(geometry=shapely.box(west, south, east, north), crs=CRS).to_file(path)
    return path


def essence(tables):
    rows = pd.concat(list(tables))
    columns = [rows[name] for name in ("building_id", "class", "found_in")]
    return sorted(zip(*columns, rows["area_m2"].fillna(0), shapely.to_wkb(rows.geometry), strict=True))


def live(index):
    """The live layer, which is also what the files give."""
    with index.reading() as connection:
        found = essence(layer(connection, "default").pieces(connection, Query()))
    event = Event.open(index.folder, "default")
    assert essence([event.buildings.read(), event.unmatched.read()]) == found
    return found


@pytest.mark.parametrize("seed", range(6))
def test_the_same_files_give_the_same_buildings_as_one_run_or_many_and_after_deletions(run, tmp_path, seed):  # noqa: F811
    random = np.random.default_rng(seed)
    town = plan_town(random)
    scenes = [save_scene(tmp_path / f"{number}.tif", town, random) for number in range(4)]
    options = {}
    if seed % 3 == 1:
        options["footprints"] = save_footprints(tmp_path / "footprints.gpkg", town[random.random(len(town)) < 0.8])
    if seed % 3 == 2:
        options["before"] = save_part(tmp_path / "before.tif", paint(town, SIDE), (0, 0, 300, SIDE))

    run(scenes, out=tmp_path / "one", **options)
    (together,) = find_runs(tmp_path / "one")
    expected = essence(each.read() for each in together.standing())
    assert together.layer("superseded").rows > 5
    assert live(Index(tmp_path / "one")) == expected

    out = tmp_path / "many"
    out.mkdir()
    index = Index(out)
    first, second, third, fourth = (scenes[number] for number in random.permutation(4))
    for inputs in ([first], [second, third], [fourth]):
        run(inputs, out=out, **options)
        index.refresh()
    assert live(index) == expected

    shutil.rmtree(next(each.path for each in find_runs(out) if each.properties["title"].endswith("1 more")))
    assert live(index) != expected
    for inputs in ([third], [second]):
        run(inputs, out=out, **options)
    assert live(index) == expected
    assert not index.problems
