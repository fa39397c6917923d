from tests.training.roofs import model  # noqa: F401
