import uuid

import pytest

from geodet.sharing.targets import Folder, Prefix
from tests.event.made import catalog
from tests.imagery.servers import s3  # noqa: F401


@pytest.fixture
def out(tmp_path):
    """A catalog with the collection `storm`, of two runs."""
    catalog(tmp_path / "out", buildings=100, runs=2)
    return tmp_path / "out"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "copy")


@pytest.fixture
def prefix(request):
    request.getfixturevalue("s3")
    return Prefix(f"s3://imagery/our results/{uuid.uuid4().hex}")


@pytest.fixture(params=["folder", "prefix"])
def copy(request):
    return request.getfixturevalue(request.param)
