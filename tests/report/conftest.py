from tests.webmap.conftest import browser  # noqa: F401
