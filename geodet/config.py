"""Reads YAML and JSON files into typed settings, with messages that name the key at fault."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from geodet.errors import InputError


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a YAML file whose top level is `key: value` pairs."""
    try:
        values = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path") from None
    except yaml.YAMLError as error:
        raise InputError(path, f"is not valid YAML ({' '.join(str(error).split())})", "Correct it") from None
    if not isinstance(values, dict):
        raise InputError(path, "holds no settings", "Write one `key: value` pair per line")
    return values


class Settings(BaseModel):
    """A frozen group of settings in which unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: object) -> Self:
        """Check `values`, blaming `where` (a file, or a word such as "options") for any fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                raise InputError(where, f"unknown key `{key}`", "Check its spelling, or remove it") from None
            cause = fault["msg"].removeprefix("Value error, ")
            raise InputError(where, f"`{key}`: {cause}" if key else cause, "Correct that value") from None
