"""A scene: all that is known about one checked raster, small enough to send with every task."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Literal, Self

import shapely
from affine import Affine

from geodet.errors import InputError
from geodet.hrefs import redact

Bands = tuple[int, int, int]
"""The numbers, from 1, of the red, green and blue bands."""
Bounds = tuple[float, float, float, float]
"""The least x and y, then the greatest."""
DateSource = Literal["option", "stac", "tag"]


@dataclass(frozen=True)
class SceneOptions:
    """The user's corrections, which apply to every input."""

    crs: str | None = None
    bands: Bands | None = None
    datetime: dt.datetime | None = None
    allow_coarse: bool = False
    untrusted: bool = False
    """Open only self-contained formats, so that no file can lead to another."""


@dataclass(frozen=True)
class Source:
    """A raster that an input led to, with what its STAC Item says of it."""

    href: str = field(repr=False)
    listed: bool = False
    """Found in a folder, pattern or catalog rather than named, so it may be something other than imagery."""
    datetime: dt.datetime | None = None
    licence: str | None = None
    bands: Bands | None = None
    footprint: shapely.Geometry | None = None


@dataclass(frozen=True)
class Stretch:
    """The values of the red, green and blue bands that become 0 and 255."""

    black: tuple[float, ...]
    white: tuple[float, ...]
    fill: float | None = None
    """If given, values up to this size stay pure black, and no others become so."""

    @classmethod
    def up_to(cls, white: float, fill: float | None = None) -> Self:
        return cls((0, 0, 0), (white, white, white), fill)


@dataclass(frozen=True)
class Colour:
    """How a raster's bands become 8-bit RGB, and which of its pixels are declared empty."""

    bands: Bands
    stretch: Stretch | None = None
    """From the file's values to 8 bits; none if they are that already."""
    restoration: Stretch | None = None
    """From there to ordinary tones, if the ground is dark or hazy."""
    alpha: int | None = None
    has_mask: bool = False
    nodata: float | None = None


@dataclass(frozen=True)
class Placement:
    """Where a raster's pixels lie on the Earth."""

    crs: str
    transform: Affine
    metres: tuple[float, float]
    """The true ground size of a pixel along a row and down a column."""
    unit_area_m2: float
    """The ground area of one square unit of the CRS."""
    flips: tuple[bool, bool]
    transposed: bool
    """Reversing columns and rows as `flips` says, and then transposing, brings north nearest to the top."""
    footprint: shapely.Polygon
    """In longitude and latitude. Across the antimeridian, longitudes run on past 180."""


@dataclass(frozen=True)
class Storage:
    """How the pixels are laid out in the file."""

    block: tuple[int, int]
    """Rows and columns."""
    overviews: tuple[int, ...]
    """How many times smaller each is."""
    sequential: bool
    """Whether reaching a row means decoding all those above it."""
    files: tuple[str, ...]
    """The sidecars, or a VRT's sources, without credentials."""
    untrusted: bool
    stamp: tuple[int, int] | None = None
    """The size and time of a local file."""
    stored: shapely.Geometry | None = None
    """The part of a sparse file that has blocks, in its pixels."""


@dataclass(frozen=True)
class Scene(Placement):
    href: str = field(repr=False)
    """May hold credentials: show `location` instead."""
    name: str
    width: int
    height: int
    colour: Colour
    storage: Storage
    datetime: dt.datetime | None
    datetime_source: DateSource | None
    licence: str | None
    fingerprint: str
    """Changes when the file, a sidecar or a correction does."""
    scene_id: str
    """The same for a moved or copied file, whatever the corrections, and not for another picture of its ground."""
    notes: tuple[str, ...] = ()
    """What was assumed or overruled, for the user to check."""

    @property
    def location(self) -> str:
        return redact(self.href)

    @property
    def bands(self) -> Bands:
        return self.colour.bands

    @property
    def outline(self) -> shapely.Polygon:
        """The raster's edge in its own CRS."""
        return to_map(shapely.box(0, 0, self.width, self.height), self.transform)

    @property
    def area_m2(self) -> float:
        return self.width * self.height * abs(self.transform.determinant) * self.unit_area_m2


def to_map(shape: shapely.Geometry, transform: Affine) -> shapely.Geometry:
    """Carry a shape, or an array of them, through an affine transform."""
    a, b, c, d, e, f = transform[:6]
    return shapely.transform(shape, lambda x, y: (a * x + b * y + c, d * x + e * y + f), interleaved=False)


def parse_bands(text: str) -> Bands:
    """Read `--bands`."""
    try:
        red, green, blue = map(int, text.split(","))
    except ValueError:
        raise InputError("--bands", f"`{text}` is not three band numbers", "Write them as R,G,B: 3,2,1") from None
    return red, green, blue
