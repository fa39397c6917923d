"""What a run is asked to do: the one object behind `geodet run`, `geodet.run()` and the service's jobs."""

import datetime as dt
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator

from geodet.config import Settings, read_mapping
from geodet.detect.tiles import OVERLAP_M
from geodet.inference.models import DEFAULT
from geodet.publish.folder import collection_name


def _user_path(value: Any) -> Any:
    if value == "":  # As from an unset shell variable. It must not mean the current folder.
        raise ValueError("is blank")
    return os.path.expanduser(value) if isinstance(value, str | Path) else value  # noqa: PTH111 (never raises)


UserPath = Annotated[Path, BeforeValidator(_user_path)]


class Tls(Settings):
    """PEM files for mutual TLS with a Dask scheduler."""

    ca: UserPath
    cert: UserPath
    key: UserPath


class RunSettings(Settings):
    inputs: list[str] = Field(min_length=1)
    """Files, folders, globs, URLs, and STAC Items, catalogs and searches."""
    out: UserPath = Path("geodet-out")
    collection: Annotated[str, AfterValidator(collection_name)] = "default"
    model: str = DEFAULT["overhead"]
    min_score: float | None = Field(None, ge=0, le=1)
    """None applies the model's own threshold for each class."""
    overlap_m: float = Field(OVERLAP_M, ge=0, allow_inf_nan=False)
    aoi: UserPath | None = None
    footprints: UserPath | None = None
    zones: UserPath | None = None

    crs: str | None = None
    bands: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    datetime: dt.datetime | None = None
    allow_coarse: bool = False

    workers: PositiveInt | None = None
    """CPU cores, or GPUs, to use on this machine. None uses all."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    scheduler: str | None = None
    tls: Tls | None = None
    """None takes the certificates from Dask's own configuration."""

    @classmethod
    def load(cls, config: str | os.PathLike[str] | None, options: dict[str, Any]) -> Self:
        """The settings in a YAML file, if any, overridden by `options`. A key with no value keeps its default."""
        values = read_mapping(Path(config)) if config else {}
        values = {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        if config:
            cls.parse({"inputs": options.get("inputs", [])} | values, config)
        return cls.parse(values | options, "options")

    @field_validator("inputs", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        values = value if isinstance(value, list | tuple) else [value]
        return [cls._path_as_text(each) for each in values]

    @field_validator("model", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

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
