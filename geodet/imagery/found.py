"""A raster that an input led to, with what is needed to tell whether its ground is shown by another."""

from dataclasses import dataclass, field

from geodet.imagery.scene import Source


@dataclass(frozen=True)
class Found(Source):
    alternates: tuple[str, ...] = field(default=(), repr=False)
    """Other places for the same file, tried in turn if `href` cannot be read."""
    item: str | None = None
    """The STAC Item that it is an asset of."""
    is_second_best: bool = False
    """Whether its Item has a better asset, which may show the same ground."""
    other_colours: tuple[str, ...] = ()
    """The names of its bands, if they say that red, green or blue is missing."""
    if_unplaced: str | None = None
    """What kind of file it is if it has no position, and then loses no ground."""
    folder: str | None = None
    """The input that it was listed in."""
