"""What `geodet serve` can be told."""

from pathlib import Path
from typing import Any, Self

from pydantic import DirectoryPath, Field, FilePath, HttpUrl, SecretStr, model_validator

from geodet.config import Settings
from geodet.hosts import is_loopback

MIN_TOKEN_LENGTH = 16  # too long to guess over a network


class ServiceSettings(Settings):
    folder: Path = Path("geodet-out")
    database: str | None = Field(None, repr=False)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: SecretStr | None = Field(None, min_length=MIN_TOKEN_LENGTH)
    public_url: HttpUrl | None = None  # what users type when a proxy stands in front, prefix included
    allowed_hosts: list[str] = Field([])  # further names accepted in the Host header

    roots: list[DirectoryPath] = Field([])  # folders whose files jobs may name
    sources: list[str] = Field([])  # URL prefixes that jobs may fetch
    max_upload_gb: float = Field(20, gt=0)
    max_gigapixels: float = Field(20, gt=0)
    max_queued_jobs: int = Field(100, ge=1)
    run: dict[str, Any] = Field({})  # run settings for every job: model, workers, device, scheduler and its TLS files
    terrain: FilePath | None = None

    @model_validator(mode="after")
    def _demand_token(self) -> Self:
        for host in (self.host, self.public_url.host if self.public_url else None):
            if host is not None and not is_loopback(host) and self.token is None:
                raise ValueError(f"other machines can reach `{host}`, so a token is needed (set GEODET_TOKEN)")
        return self
