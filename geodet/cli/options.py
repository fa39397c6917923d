"""The options that several commands share."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

Device = Annotated[str, Option(metavar="auto|cpu|cuda")]
Resolution = Annotated[
    float | None, Option(metavar="M", help="Metres per pixel of images with no georeference. [default: the model's]")
]
Crs = Annotated[str | None, Option("--crs", metavar="CRS", help="Correct the imagery's CRS.")]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="The red, green and blue bands, from 1.")]
AllowCoarse = Annotated[bool, Option("--allow-coarse", help="Accept imagery coarser than 1 m.")]
Severity = Annotated[
    str | None,
    Option(metavar="MILDEST,...,WORST", help="The order of the classes, if their names are not known ones."),
]


def given(options: Mapping[str, Any], but: str = "") -> dict[str, Any]:
    """Those that the user gave, so that the rest keep the defaults of the settings or of a --config file."""
    return {name: value for name, value in options.items() if name != but and not _is_unset(value)}


def _is_unset(value: object) -> bool:
    return value is None or value is False or value in ((), [])


def names_in(text: str | None) -> list[str] | None:
    """The names of a comma-separated list."""
    return [name.strip() for name in text.split(",") if name.strip()] if text else None
