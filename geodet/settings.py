"""What a job is asked to do: the one object behind a command, its Python function and the service's process."""

import datetime as dt
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator

from geodet.config import Settings, read_mapping
from geodet.detect.tiles import OVERLAP_M
from geodet.hrefs import looks_like_url, refuse_url_as_out
from geodet.inference.models import DEFAULT
from geodet.publish.folder import collection_name
from geodet.vectors.source import VectorSource

NO_GRADER = "none"


def _user_path(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value)
    if not text.strip():  # As from an unset shell variable. It must not mean the current folder.
        raise ValueError("is blank")
    if looks_like_url(text):
        raise ValueError("is a URL, where a path on this machine is needed")
    return os.path.expanduser(text)  # noqa: PTH111 (never raises)


def _out_folder(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        refuse_url_as_out(value, "`out`")
    return _user_path(value)


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _one_or_many(value: Any) -> Any:
    if value is None:
        return []
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_many else [value]


UserPath = Annotated[Path, BeforeValidator(_user_path)]
Href = Annotated[str, BeforeValidator(_path_as_text)]
"""A name, path or URL, as the user wrote it."""
OneOrMany = BeforeValidator(_one_or_many)
Collection = Annotated[str, AfterValidator(collection_name)]


class Tls(Settings):
    """PEM files for mutual TLS with a Dask scheduler."""

    ca: UserPath
    cert: UserPath
    key: UserPath


class JobSettings(Settings):
    """What an overhead run and a survey share."""

    out: Annotated[Path, BeforeValidator(_out_folder)] = Path("geodet-out")
    collection: Collection = "default"
    model: Href = DEFAULT["overhead"]
    min_score: float | None = Field(None, ge=0, le=1)
    """None applies the models' own thresholds."""
    footprints: VectorSource | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None, options: dict[str, Any]) -> Self:
        """The settings in a YAML file, if any, overridden by `options`. A key with no value keeps its default."""
        values = read_mapping(Path(config).expanduser()) if config else {}
        values = {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        if config:
            cls.parse({"inputs": options.get("inputs", [])} | values, config)
        return cls.parse(values | options, "options")


class RunSettings(JobSettings):
    inputs: Annotated[list[Href], OneOrMany] = Field(min_length=1)
    """Files, folders, globs, URLs, and STAC Items, catalogs and searches."""
    before: Annotated[list[Href], OneOrMany] = Field(default_factory=list)
    """The same, from before the event."""
    grader: Href | None = Field(None, min_length=1)
    """A name, a folder, or `none`. None means the shipped grader if the detector is a shipped one."""
    overlap_m: float = Field(OVERLAP_M, ge=0, allow_inf_nan=False)
    aoi: VectorSource | None = None
    zones: VectorSource | None = None

    crs: str | None = None
    bands: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    datetime: dt.datetime | None = None
    allow_coarse: bool = False

    workers: PositiveInt | None = None
    """CPU cores, or GPUs, to use on this machine. None uses all."""
    scheduler: str | None = None
    tls: Tls | None = None
    """None takes the certificates from Dask's own configuration."""

    @field_validator("bands", mode="before")
    @classmethod
    def _split_bands(cls, value: Any) -> Any:
        from geodet.imagery.scene import parse_bands  # Slow to import, and seldom needed.

        return parse_bands(value) if isinstance(value, str) else value

    @field_validator("crs", mode="before")
    @classmethod
    def _epsg_code(cls, value: Any) -> Any:
        return f"EPSG:{value}" if str(value).isdigit() else value

    @field_validator("datetime", mode="before")
    @classmethod
    def _iso_time(cls, value: Any) -> Any:
        """Pydantic would take 20240928 for seconds since 1970."""
        try:
            return None if value is None else dt.datetime.fromisoformat(str(value))
        except ValueError:
            raise ValueError(f"`{value}` is not a date or time such as 2024-09-28 or 2024-09-28T15:00Z") from None
