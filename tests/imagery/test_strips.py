"""A window that is read whole is the same as its strips."""

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.imagery.strips import read_strips, read_whole, stack

SIDE = 96


@pytest.mark.parametrize("gap_row", [None, 5, 40, 90])
@pytest.mark.parametrize("shrink", [(1, 1), (2, 3)])
def test_a_gap_may_lie_in_any_strip(tmp_path, monkeypatch, gap_row, shrink):
    pixels = np.random.default_rng(0).integers(20, 230, (3, SIDE, SIDE), np.uint8)
    if gap_row is not None:
        pixels[:, gap_row, 10:30] = 0
    place = rasterio.Affine(0.5, 0, 360_000, 0, -0.5, 4_100_000)
    path = tmp_path / "scene.tif"
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, 3, "EPSG:32615", place, "uint8", 0, blockysize=16) as file:
        file.write(pixels)
    monkeypatch.setattr("geodet.imagery.strips.STRIP_PIXELS", 1)
    window = describe(Source(str(path)), SceneOptions()), None, Window(2, 3, 90, 90), shrink

    strips = list(read_strips(*window))
    whole = read_whole(*window)
    assert len(strips) > 2
    assert whole.shape[2] == (3 if gap_row is None else 4)
    np.testing.assert_array_equal(whole, stack(strips))
