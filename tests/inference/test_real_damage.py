"""The default model, through the whole pipeline, on ground whose fate is known."""

import pytest
import rasterio

import geodet


@pytest.fixture
def classes(data, tmp_path):
    """The classes found between two shares of the way down a raster."""

    def between(name, top=0.0, bottom=1.0):
        found = geodet.run(data / name, out=tmp_path, device="cpu")
        with rasterio.open(data / name) as raster:
            pixels = found.to_crs(raster.crs).affine_transform((~raster.transform).to_shapely()).bounds
            return found["class"][((pixels.miny + pixels.maxy) / 2 / raster.height).between(top, bottom)]

    return between


def test_the_tornados_track_is_destroyed_and_the_streets_south_of_it_are_not(classes):
    track = classes("scenes/joplin_after.tif", 0.3, 0.62)
    assert len(track) >= 150
    assert (track == "destroyed").mean() >= 0.7
    assert (classes("scenes/joplin_after.tif", 0.85) == "destroyed").mean() <= 0.1


@pytest.mark.parametrize(("name", "top"), [("joplin_before.tif", 0), ("banepa.tif", 0.5)])
def test_an_intact_town_is_found_and_raises_few_alarms(classes, name, top):
    found = classes(f"scenes/{name}", top)
    assert len(found) >= 375
    assert (found != "undamaged").mean() <= 0.05


def test_leafless_woodland_is_not_rubble(classes):
    assert classes("rasters/neon_nodata255.tif").empty
