import shutil

import pytest

from tests.event import made


@pytest.fixture(scope="package")
def town(tmp_path_factory):
    out = tmp_path_factory.mktemp("town")
    return out, made.catalog(out, buildings=600, runs=2, zones=3, footprints=True)


@pytest.fixture
def out(town, tmp_path):
    return shutil.copytree(town[0], tmp_path / "out")


@pytest.fixture
def truth(town):
    return town[1]
