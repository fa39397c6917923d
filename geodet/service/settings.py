"""What `geodet serve` can be told."""

from typing import Self

from pydantic import Field, FilePath, HttpUrl, SecretStr, field_validator, model_validator

from geodet.hosts import is_loopback
from geodet.jobs.settings import JobSettings
from geodet.service.map.basemap import describe_basemap

MIN_TOKEN_LENGTH = 16  # too long to guess over a network


class ServiceSettings(JobSettings):
    database: str | None = Field(None, repr=False)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: SecretStr | None = Field(None, min_length=MIN_TOKEN_LENGTH)
    public_url: HttpUrl | None = None  # what users type when a proxy stands in front, prefix included
    allowed_hosts: list[str] = Field([])  # further names accepted in the Host header

    terrain: FilePath | None = None
    basemap: str | None = Field(None, repr=False)  # a file or an address, which may hold a key
    basemap_credit: str | None = None

    @field_validator("basemap")
    @classmethod
    def _open_basemap(cls, basemap: str | None) -> str | None:
        describe_basemap(basemap)
        return basemap

    @model_validator(mode="after")
    def _demand_token(self) -> Self:
        for host in (self.host, self.public_url.host if self.public_url else None):
            if host is not None and not is_loopback(host) and self.token is None:
                raise ValueError(f"other machines can reach `{host}`, so a token is needed (set GEODET_TOKEN)")
        return self
