"""The options that the commands on models share."""

from typing import Annotated

from typer import Option

Device = Annotated[str, Option(metavar="auto|cpu|cuda")]
Resolution = Annotated[
    float | None, Option(metavar="M", help="Metres per pixel of images with no georeference. [default: the model's]")
]
Crs = Annotated[str | None, Option("--crs", metavar="CRS", help="Correct the imagery's CRS.")]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="The red, green and blue bands, from 1.")]
Severity = Annotated[
    str | None,
    Option(metavar="MILDEST,...,WORST", help="The order of the classes, if their names are not known ones."),
]


def names_in(text: str | None) -> list[str] | None:
    """The names of a comma-separated list."""
    return [name.strip() for name in text.split(",") if name.strip()] if text else None
