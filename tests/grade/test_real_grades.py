"""The shipped grader, through the whole pipeline, on validation imagery."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import geodet

FIRE = "santa-rosa-wildfire_00000019"


@pytest.fixture(scope="module")
def fire(data):
    """The after image, the before image, and the labelled buildings on them."""
    after = data / f"xbd/val/{FIRE}.tif"
    labels = geopandas.read_file(data / "xbd/val/buildings.geojson").rename(columns={"class": "truth"})
    with rasterio.open(after) as scene:
        labels = labels[labels.within(shapely.box(*scene.bounds)) & labels["truth"].isin(["undamaged", "destroyed"])]
    return after, data / f"xbd/val-before/{FIRE}_before.tif", labels[["truth", "geometry"]]


@pytest.mark.parametrize("shift_degrees", [0, 2e-5])
def test_footprints_get_their_true_class_even_some_metres_off(fire, tmp_path, shift_degrees):
    after, _, labels = fire
    footprints = labels.set_geometry(labels.translate(shift_degrees, shift_degrees))
    found = geodet.run(after, footprints=footprints, out=tmp_path, device="cpu")
    for name in "undamaged", "destroyed":
        assert (found["class"][found["truth"] == name] == name).mean() > 0.8
    graded = found[found["evidence"] == "grader"].dropna(subset="score")
    np.testing.assert_allclose(graded.filter(like="p_").sum(axis=1), 1, atol=1e-3)


def test_footprints_on_empty_ground_are_not_called_destroyed(fire, tmp_path):
    after, _, labels = fire
    with rasterio.open(after) as scene:
        columns, rows = np.random.default_rng(0).uniform(60, 960, (2, 60))
        lon, lat = scene.transform @ (columns, rows)
    lots = shapely.box(lon, lat, lon + 1.4e-4, lat + 1e-4)
    lots = lots[shapely.distance(lots, labels.union_all()) > 3e-4]
    found = geodet.run(after, footprints=geopandas.GeoDataFrame(geometry=lots, crs=4326), out=tmp_path, device="cpu")
    assert len(found) > 20
    assert (found["class"] == "destroyed").mean() <= 0.1


def test_houses_are_outlined_in_the_before_image_and_graded_in_the_after(fire, tmp_path):
    after, before, labels = fire
    found = geodet.run(after, before=before, out=tmp_path, device="cpu")
    assert (found["found_in"] == "before").mean() > 0.9
    assert (found["class"] == "destroyed").sum() == pytest.approx((labels["truth"] == "destroyed").sum(), rel=0.4)
    outlines = found.geometry.to_numpy()
    assert np.median(shapely.area(outlines) / shapely.area(shapely.envelope(outlines))) < 0.9
    embeddings = pd.read_parquet(f"{found.attrs['folder']}/embeddings.parquet")
    assert set(found["building_id"]) <= set(embeddings["building_id"])
