"""Chooses the assets of a STAC Item that hold its imagery."""

import datetime as dt
import os
import re
from dataclasses import dataclass, replace
from typing import Any

import shapely

from geodet.errors import InputError
from geodet.hrefs import is_remote, redact, resolve, suffix
from geodet.imagery.bands import RGB, NotImageryError, named_bands
from geodet.imagery.byproducts import THUMBNAIL, is_thumbnail
from geodet.imagery.filenames import ARCHIVE_SUFFIXES, PICTURE_SUFFIXES, RASTER_SUFFIXES
from geodet.imagery.found import Found
from geodet.imagery.parts import from_bands

Json = dict[str, Any]

FIX = "Give a STAC Item, catalog or search; an area of interest goes after --aoi"
_OTHER_ROLES = {"thumbnail", "overview", "metadata", "data-mask", "mask", "cloud", "cloud-shadow", "elevation"}
_RAW_PRODUCT = re.compile(r"(?:^|[-_])(?:pan|ms|analytic|udm2?|nir\d*|dsm|dtm|dem|mask|qa)(?:$|[-_])", re.IGNORECASE)
"""The key of an asset that a picture was made from, or that describes it."""
_SPECTRAL_NAME = re.compile(r"coastal|blue|green|yellow|red|rededge|nir|swir|lwir|pan")


@dataclass(frozen=True)
class _Asset:
    key: str
    hrefs: tuple[str, ...]
    """The places where it may be, likeliest first."""
    roles: frozenset[str]
    media_type: str
    bands: tuple[str, ...]
    datetime: str | None

    @property
    def is_visual(self) -> bool:
        return self.key == "visual" or "visual" in self.roles

    @property
    def is_raster(self) -> bool:
        return self.media_type.startswith("image/") or suffix(self.hrefs[0]) in RASTER_SUFFIXES

    @property
    def is_snapshot(self) -> bool:
        """Whether it is a JPEG or PNG, which seldom has a position."""
        return suffix(self.hrefs[0]) in PICTURE_SUFFIXES or self.media_type in {"image/png", "image/jpeg"}

    @property
    def colour(self) -> str | None:
        """Of an asset that is one band of a picture."""
        names = [*self.bands, self.key.lower()] if len(self.bands) <= 1 else []
        return next((name for name in names if name in RGB), None)

    @property
    def is_raw(self) -> bool:
        is_no_picture = len(self.bands) in {1, 2} or len(self.bands) > 4 or bool(self.colour)
        return not self.is_visual and (is_no_picture or bool(_RAW_PRODUCT.search(self.key)))


def links_of(document: Json) -> list[Json]:
    return [link for link in document.get("links") or [] if link and link.get("href")]


def imagery_of(item: Json, bases: list[str], where: str) -> list[Found | InputError]:
    """Every picture of an Item. `bases` are what its relative hrefs may start from."""
    properties = item.get("properties") or {}
    described = {key: asset for key, asset in (item["assets"] or {}).items() if asset and asset.get("href")}
    assets = [_asset(key, asset, properties, bases) for key, asset in described.items()]
    images = _with_item_bands(_images(assets), _band_names(properties, ()))
    if not images:
        if packed := [asset for asset in assets if _may_hold_imagery(asset)]:
            return [InputError(redact(packed[0].hrefs[0]), "is an archive", "Download it, and unpack it")]
        return [NotImageryError(where, "has no imagery asset", FIX)]
    pictures = _pictures(images)
    best = max(map(_rank, pictures))
    try:
        return [_found(asset, item, where, is_second_best=_rank(asset) < best) for asset in pictures]
    except ValueError:
        return [InputError(where, "has a date or bbox that cannot be read", "Write the date as 2024-09-28T15:00:00Z")]


def _asset(key: str, asset: Json, properties: Json, bases: list[str]) -> _Asset:
    links = [asset["href"], *(other["href"] for other in (asset.get("alternate") or {}).values() if other)]
    hrefs = list(dict.fromkeys(resolve(base, link) for link in links for base in bases))
    hrefs.sort(key=_is_out_of_reach)
    return _Asset(
        key,
        tuple(hrefs),
        frozenset(asset.get("roles") or []),
        asset.get("type") or "",
        _band_names(asset, _band_names(properties, ())),
        asset.get("datetime") or properties.get("datetime") or properties.get("start_datetime"),
    )


def _is_out_of_reach(href: str) -> bool:
    """As when an Item was downloaded without its imagery, or names a kind of URL that cannot be read."""
    return not is_remote(href) and not os.path.exists(href)  # noqa: PTH110 (never raises)


def _band_names(holder: Json, item_bands: tuple[str, ...]) -> tuple[str, ...]:
    names = []
    for band in holder.get("eo:bands") or holder.get("bands") or []:
        if isinstance(band, int):  # Before STAC 1.0, an asset gave the positions of its bands in the Item's list.
            names.append(item_bands[band])
        elif isinstance(band, dict):
            names.append(str(band.get("eo:common_name") or band.get("common_name") or band.get("name") or "").lower())
        else:
            names.append(str(band).lower())
    return tuple(names)


def _images(assets: list[_Asset]) -> list[_Asset]:
    rasters = [asset for asset in assets if asset.is_raster]
    images = [asset for asset in rasters if not asset.roles & _OTHER_ROLES or _is_full_picture(asset)]
    if not all(asset.is_snapshot for asset in images):
        images = [asset for asset in images if not asset.is_snapshot or "data" in asset.roles]
    # An overview is better than nothing: if it is too coarse, that will be said.
    return images or [asset for asset in rasters if asset.roles == {"overview"} and not asset.is_snapshot]


def _is_full_picture(asset: _Asset) -> bool:
    """A cloud-optimised GeoTIFF is often marked as an overview too."""
    return asset.roles & _OTHER_ROLES == {"overview"} and (asset.is_visual or "data" in asset.roles)


def _with_item_bands(images: list[_Asset], item_bands: tuple[str, ...]) -> list[_Asset]:
    """An Item's bands hold for assets that name none, but not for a picture that was made from them."""

    def inherits(asset: _Asset) -> bool:
        if asset.bands or asset.colour:
            return False
        if asset.is_visual:
            return len(item_bands) in {3, 4} and all(image.is_visual for image in images)
        return not _RAW_PRODUCT.search(asset.key) or len(images) == 1

    return [replace(asset, bands=item_bands) if inherits(asset) else asset for asset in images]


def _may_hold_imagery(asset: _Asset) -> bool:
    return suffix(asset.hrefs[0]) in ARCHIVE_SUFFIXES and not asset.roles & _OTHER_ROLES


def _pictures(images: list[_Asset]) -> list[_Asset]:
    """The pictures made for viewing, or else the best that the raw bands can give."""
    pictures = [asset for asset in images if not asset.is_raw]
    if any(asset.is_visual or named_bands(asset.bands) for asset in pictures):
        return pictures
    if in_colour := _joined_bands(images) or [asset for asset in images if named_bands(asset.bands)]:
        return in_colour + [asset for asset in pictures if not asset.bands]
    return pictures or [asset for asset in images if len(asset.bands) != 1] or images


def _joined_bands(images: list[_Asset]) -> list[_Asset]:
    reds, greens, blues = ([asset for asset in images if asset.colour == colour] for colour in RGB)
    joined: list[_Asset] = []
    for red, green, blue in zip(reds, greens, blues, strict=False):
        hrefs = tuple(map(from_bands, red.hrefs, green.hrefs, blue.hrefs))
        roles = frozenset([] if joined else ["visual"])  # A further set is usually the same bands in another format.
        joined.append(replace(red, key="", hrefs=hrefs, roles=roles, bands=RGB))
    return joined


def _rank(asset: _Asset) -> tuple[bool, bool, bool]:
    return asset.is_visual, bool(named_bands(asset.bands)), "data" in asset.roles


def _found(asset: _Asset, item: Json, where: str, is_second_best: bool) -> Found:
    bands = named_bands(asset.bands)
    is_spectral = len(asset.bands) >= 3 and all(_SPECTRAL_NAME.match(name) for name in asset.bands)
    is_preview = is_thumbnail(asset.hrefs[0]) or (is_second_best and asset.is_snapshot)
    return Found(
        asset.hrefs[0],
        datetime=dt.datetime.fromisoformat(asset.datetime.upper()) if asset.datetime else None,
        bands=bands,
        footprint=_footprint(item["bbox"]) if item.get("bbox") else None,
        alternates=tuple(href for href in asset.hrefs[1:] if not _is_out_of_reach(href)),
        item=where,
        is_second_best=is_second_best,
        other_colours=asset.bands if is_spectral and not bands else (),
        if_unplaced=THUMBNAIL if is_preview else None,
    )


def _footprint(bbox: list[float]) -> shapely.Geometry:
    west, south = bbox[:2]
    east, north = bbox[len(bbox) // 2 :][:2]  # It may have heights.
    if east < west:
        east += 360
    return shapely.box(west, south, east, north)
