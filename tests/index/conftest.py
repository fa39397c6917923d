import pytest

from geodet.index.live import Index
from tests.service.servers import new_database, postgres  # noqa: F401


@pytest.fixture
def index(tmp_path, new_database):  # noqa: F811
    """The index of `tmp_path`, which is empty so far."""
    made = Index(tmp_path, new_database())
    yield made
    made.engine.dispose()
