"""Finds the imagery in STAC Items, catalogs and API searches, with its date and licence."""

import datetime as dt
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import shapely

from geodet.errors import InputError
from geodet.imagery import remote
from geodet.imagery.colour import NotImageryError, named_bands
from geodet.imagery.hrefs import PICTURE_SUFFIXES, RASTER_SUFFIXES, is_remote, redact, resolve, suffix
from geodet.imagery.scene import Source

Json = dict[str, Any]

LINE_SUFFIXES = {".ndjson", ".jsonl"}
SUFFIXES = {".json", ".geojson", *LINE_SUFFIXES}
NOT_IMAGERY_ROLES = {"thumbnail", "overview", "metadata", "data-mask", "mask", "cloud", "elevation"}
FIX = "Give a STAC Item, catalog or search; an area of interest goes after --aoi"


@dataclass(frozen=True)
class _Link:
    href: str
    body: Json | None = None
    licence: str | None = None
    """Of the Collection that led here."""


def find_in_stac(href: str) -> list[Source | InputError]:
    """The image of each Item below `href`. A document that cannot be read is an error in the list."""
    found: list[Source | InputError] = []
    links, seen = [_Link(href)], set[str]()
    licences: dict[str, str | None] = {}
    with ThreadPoolExecutor(remote.THREADS) as pool:
        while links:
            fresh = {key: link for link in links if (key := repr((link.href, link.body))) not in seen}
            seen |= fresh.keys()
            results = [r for results in pool.map(lambda link: _follow(link, licences), fresh.values()) for r in results]
            links = [result for result in results if isinstance(result, _Link)]
            found += [result for result in results if not isinstance(result, _Link)]
    if not found:
        return [InputError(redact(href), "holds no STAC Items", "Widen the search, or give another catalog")]
    return [replace(f, listed=True) if isinstance(f, Source) and len(found) > 1 else f for f in found]


def _follow(link: _Link, licences: dict[str, str | None]) -> list[Source | InputError | _Link]:
    try:
        document = _read(link)
        if document.get("type") == "Feature":
            return [_image(document, link, licences)]
        if "features" not in document and "stac_version" not in document:
            raise KeyError("stac_version")
        return [*(_image(item, link, licences) for item in document.get("features", [])), *_links(document, link)]
    except InputError as error:
        return [error]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else redact(str(error))
        return [InputError(redact(link.href), f"is not valid STAC ({detail})", FIX)]


def _read(link: _Link) -> Json:
    try:
        text = remote.fetch(link.href, link.body) if is_remote(link.href) else Path(link.href).read_bytes()
    except OSError as error:
        raise InputError(link.href, f"cannot be read ({error.strerror})", "Check the path") from None
    if suffix(link.href) in LINE_SUFFIXES:
        return {"features": [json.loads(line) for line in text.splitlines() if line.strip()]}
    return json.loads(text)


def _links(document: Json, origin: _Link) -> Iterator[_Link]:
    """A catalog's children and Items, an API collection's Items, and a search's next page."""
    wanted = {"next"} if "features" in document else {"child", "item", "items"}
    for link in document.get("links", []):
        if link["rel"] in wanted and "json" in link.get("type", "json"):
            body = link.get("body") if link.get("method") == "POST" else None
            if body and link.get("merge"):
                body = (origin.body or {}) | body
            yield _Link(resolve(origin.href, link["href"]), body, document.get("license", origin.licence))


def _image(item: Json, origin: _Link, licences: dict[str, str | None]) -> Source | InputError:
    assets = {key: asset for key, asset in item["assets"].items() if _is_image(asset)}
    if not assets:
        return NotImageryError(f"{redact(origin.href)}, Item {item['id']}", "has no imagery asset", FIX)
    asset = assets[max(assets, key=lambda key: _rank(key, assets[key]))]
    links = {link["rel"]: link["href"] for link in item.get("links", [])}
    href = resolve(origin.href, asset["href"])
    if not is_remote(href) and not Path(href).exists() and is_remote(links.get("self", "")):
        href = resolve(links["self"], asset["href"])  # The Item was downloaded without its imagery.
    properties = item["properties"]
    licence = properties.get("license") or origin.licence
    if not licence and "collection" in links:
        collection = resolve(origin.href, links["collection"])
        if collection not in licences and (is_remote(href) or not is_remote(collection)):  # Local work stays offline.
            licences[collection] = _licence(collection)
        licence = licences.get(collection)
    date = asset.get("datetime") or properties.get("datetime") or properties.get("start_datetime")
    return Source(
        href,
        datetime=dt.datetime.fromisoformat(date) if date else None,
        licence=licence,
        bands=named_bands(_band_names(asset)),
        footprint=_footprint(item["bbox"]) if item.get("bbox") else None,
    )


def _footprint(bbox: list[float]) -> shapely.Geometry:
    (west, south, *_), (east, north, *_) = bbox, bbox[len(bbox) // 2 :]
    return shapely.box(west, south, east + 360 * (east < west), north)


def _licence(collection: str) -> str | None:
    with suppress(InputError, ValueError, AttributeError):
        return _read(_Link(collection)).get("license")
    return None


def _is_image(asset: Json) -> bool:
    is_raster = asset.get("type", "").startswith("image/") or suffix(asset["href"]) in RASTER_SUFFIXES
    return is_raster and not NOT_IMAGERY_ROLES & set(asset.get("roles", []))


def _rank(key: str, asset: Json) -> tuple[bool, ...]:
    """Best is a picture made for viewing, then one with red, green and blue bands, then any but a one-band image."""
    names, roles = _band_names(asset), asset.get("roles", [])
    is_picture = suffix(asset["href"]) in PICTURE_SUFFIXES
    return not is_picture, "visual" in (key, *roles), bool(named_bands(names)), len(names) != 1, "data" in roles


def _band_names(asset: Json) -> list[str | None]:
    bands = asset.get("eo:bands") or asset.get("bands") or []
    return [band.get("eo:common_name") or band.get("common_name") or band.get("name") for band in bands]
