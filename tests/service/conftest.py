from tests.service.servers import new_database, postgres  # noqa: F401
