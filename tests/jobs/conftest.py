from tests.publish.conftest import validate  # noqa: F401
from tests.service.servers import new_database, postgres  # noqa: F401
from tests.webmap.conftest import scene  # noqa: F401
