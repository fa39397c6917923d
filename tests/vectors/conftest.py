from tests.imagery.servers import s3, web

__all__ = ["s3", "web"]
