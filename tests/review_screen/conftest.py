import uuid
from dataclasses import dataclass

import pytest

from geodet.publish.folder import RunFolder
from tests.event.made import catalog
from tests.publish.made import houses
from tests.review_screen.made import paint, show
from tests.service.servers import serving
from tests.webmap.conftest import browser  # noqa: F401

BUILDINGS = 144


@dataclass
class Town:
    name: str
    truth: dict[str, str]
    routes: str


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Each test makes its own collection in it."""
    with serving(tmp_path_factory.mktemp("out")) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="session")
def town_scene(tmp_path_factory):
    return paint(tmp_path_factory.mktemp("imagery") / "town.tif", houses(BUILDINGS), (-150, -150, 450, 450))


@pytest.fixture
def name():
    return f"événement-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def town(server, town_scene, name):
    truth = catalog(server.folder, BUILDINGS, runs=1, collection=name, zones=2, error=0.35)
    show(RunFolder(server.folder / name / "run-000"), town_scene)
    return Town(name, dict(zip(truth["building_id"], truth["class"], strict=True)), f"/review/{name}")
