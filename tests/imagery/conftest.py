from tests.imagery.servers import s3, web
from tests.pipeline.conftest import client

__all__ = ["client", "s3", "web"]
