import numpy as np
import pytest
from rasterio.transform import from_origin

from tests.service.servers import new_database, postgres  # noqa: F401
from tests.webmap.scenes import write_scene


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("root") / "scene.tif")


@pytest.fixture(scope="session")
def terrain(tmp_path_factory):
    """A degree square around Joplin that rises eastwards from 300 m to 400 m."""
    heights = np.tile(np.arange(100, dtype=np.float32) + 300.5, (1, 100, 1))
    path = tmp_path_factory.mktemp("terrain") / "terrain.tif"
    return write_scene(path, heights, "EPSG:4326", from_origin(-95, 38, 0.01, 0.01))
