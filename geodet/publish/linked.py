"""Reads the Items of a published copy by following its links, as any STAC client would. The copy may be anywhere."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from geodet.errors import InputError
from geodet.fetch import files, network
from geodet.hrefs import is_remote, redact, resolve
from geodet.publish.folder import read_json
from geodet.publish.stac import CATALOG, Json

LEDGER = "published.json"
"""In each collection that `geodet publish` wrote."""


def is_copy(place: str) -> bool:
    return is_remote(place) or any(Path(place).glob(f"*/{LEDGER}"))


def linked_items(place: str) -> dict[str, Json]:
    """geodet's Items by their hrefs. `place` is the catalog's file or its folder."""
    catalog = place if place.endswith(f"/{CATALOG}") else f"{place.rstrip('/')}/{CATALOG}"
    with ThreadPoolExecutor(network.THREADS) as pool:
        collections = _links(catalog, "child")
        hrefs = [href for items in pool.map(lambda each: _links(each, "item"), collections) for href in items]
        items = dict(zip(hrefs, pool.map(_read, hrefs), strict=True))
    return {href: item for href, item in items.items() if "geodet:format_version" in item.get("properties", {})}


def _links(href: str, rel: str) -> list[str]:
    """Only those that geodet may have written, so a catalog cannot send the reader to another host."""
    try:
        links = [link["href"] for link in _read(href)["links"] if link["rel"] == rel]
        return [resolve(href, link) for link in links if link.startswith("./") and "://" not in link]
    except (LookupError, TypeError, AttributeError):
        raise InputError(redact(href), "is not part of a STAC catalog", "Check the address") from None


def _read(href: str) -> Json:
    if not is_remote(href):
        return read_json(Path(href))
    try:
        return json.loads(files.read(href))
    except ValueError:
        raise InputError(redact(href), "is not valid JSON", "Check the address") from None
