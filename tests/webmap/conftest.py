import pytest

from tests.service.servers import new_database, postgres  # noqa: F401
from tests.webmap.scenes import write_scene


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("root") / "scene.tif")
