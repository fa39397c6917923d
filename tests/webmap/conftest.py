import os

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin

from geodet.demo import write_town
from tests.service.servers import new_database, postgres, serving  # noqa: F401
from tests.webmap.basemaps import write_pmtiles
from tests.webmap.browser import CHROMIUM, launched, opened
from tests.webmap.proxy import proxying
from tests.webmap.scenes import write_scene
from tests.webmap.site import LOGIN, TOKEN, fill


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which other modules must not meet."""
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    with launched() as browser:
        yield browser


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """128 m of the demo's town."""
    town = tmp_path_factory.mktemp("town") / "town.tif"
    write_town(town)
    with rasterio.open(town) as file:
        pixels = file.read(window=((0, 256), (0, 256)))
    return write_scene(tmp_path_factory.mktemp("root") / "scene.tif", pixels)


@pytest.fixture(scope="session")
def terrain(tmp_path_factory):
    """A degree square around Joplin that rises eastwards from 300 m to 400 m."""
    heights = np.tile(np.arange(100, dtype=np.float32) + 300.5, (1, 100, 1))
    path = tmp_path_factory.mktemp("terrain") / "terrain.tif"
    return write_scene(path, heights, "EPSG:4326", from_origin(-95, 38, 0.01, 0.01))


@pytest.fixture(scope="session")
def proxy(tmp_path_factory, terrain):
    """The map as a team reaches it: through a proxy with TLS and a prefix, and with a token."""
    folder = tmp_path_factory.mktemp("site")
    fill(folder / "out")
    options = ["--token", TOKEN, "--terrain", terrain, "--basemap", write_pmtiles(folder / "water.pmtiles")]
    with serving(folder / "out", *options) as server, proxying(server.url, folder) as proxy:
        proxy.out = server.folder
        yield proxy


@pytest.fixture(scope="session")
def site(proxy):
    return proxy.url


@pytest.fixture
def page(browser, site):
    with opened(browser, site, ignore_https_errors=True, http_credentials=LOGIN) as page:
        yield page
