from tests.publish.schemas import validate  # noqa: F401
