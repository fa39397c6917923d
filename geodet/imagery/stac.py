"""Walks STAC catalogs, Collections and API searches to their Items."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from geodet.errors import InputError
from geodet.fetch import files, network
from geodet.hrefs import in_bucket, is_remote, redact, resolve, suffix
from geodet.imagery.found import Found
from geodet.imagery.stac_items import FIX, Json, imagery_of, links_of

LINE_SUFFIXES = {".ndjson", ".jsonl", ".geojsonl"}
SUFFIXES = {".json", ".geojson", *LINE_SUFFIXES}
_DOWNWARD_RELS = {"child", "children", "item", "items", "data"}
_MOST_EMPTY_PAGES = 3
"""Some servers offer a next page for ever."""
_MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError)


@dataclass(frozen=True)
class _Link:
    hrefs: tuple[str, ...]
    """The places where the document may be, likeliest first."""
    method: str = "GET"
    headers: Json = field(default_factory=dict)
    body: Json | None = None
    licence: str | None = None
    """Of the Collection that led here."""
    earlier_pages: tuple[int, ...] = ()
    """How many Items each held."""

    @property
    def key(self) -> str:
        return repr((self.hrefs[0], self.headers, self.body))


_Result = Found | InputError | _Link


def find_in_stac(href: str) -> list[Found | InputError]:
    """The imagery of each Item below `href`. A document or Item that cannot be read is an error in the list."""
    walk = _Walk()
    found: list[Found | InputError] = []
    links = [_Link((href,))]
    seen: set[str] = set()
    with ThreadPoolExecutor(network.THREADS) as pool:
        while links:
            fresh = {link.key: link for link in links if link.key not in seen}
            seen |= fresh.keys()
            results = [result for results in pool.map(walk.follow, fresh.values()) for result in results]
            links = [result for result in results if isinstance(result, _Link)]
            found += [result for result in results if not isinstance(result, _Link)]
    if not found:
        return [InputError(redact(href), "holds no STAC Items", "Widen the search, or give another catalog")]
    if len(found) == 1:
        return found
    return [replace(entry, listed=True) if isinstance(entry, Found) else entry for entry in found]


class _Walk:
    def __init__(self) -> None:
        self._licences: dict[str, str | None] = {}

    def follow(self, link: _Link) -> list[_Result]:
        try:
            location, document = _read(link)
            return list(self._contents(document, location, link))
        except InputError as error:
            return [error]
        except _MALFORMED as error:
            return [_invalid(redact(link.hrefs[0]), error)]

    def _contents(self, document: Json, location: str, origin: _Link) -> Iterator[_Result]:
        if document.get("type") == "Feature":
            yield from self._item(document, _bases(document, location), origin.licence)
        elif "features" in document:
            items = document["features"] or []
            for item in items:
                yield from self._item(item, _bases_within(item, location), origin.licence)
            yield from _next_page(document, location, origin, len(items))
        elif listed := document.get("collections", document.get("children")):
            for catalog in listed:
                yield from self._catalog(catalog, _bases_within(catalog, location), origin)
            yield from _next_page(document, location, origin, len(listed))
        elif "stac_version" in document or "conformsTo" in document:
            yield from self._catalog(document, _bases(document, location), origin)
            yield from _next_page(document, location, origin, 1)
        elif "collections" not in document:
            raise KeyError("stac_version")

    def _catalog(self, catalog: Json, bases: list[str], origin: _Link) -> Iterator[_Result]:
        licence = catalog.get("license") or origin.licence
        downward = [link for link in links_of(catalog) if link.get("rel") in _DOWNWARD_RELS and _is_json(link)]
        for link in downward:
            yield _as_link(link, bases, _Link((), licence=licence))
        if catalog.get("assets") and not downward:  # A Collection may hold its imagery itself.
            yield from self._item(catalog, bases, licence)

    def _item(self, item: Json, bases: list[str], licence: str | None) -> list[Found | InputError]:
        where = redact(bases[0])
        try:
            where = f"{where}, Item {item.get('id')}"
            licence = (item.get("properties") or {}).get("license") or licence
            results = imagery_of(item, bases, where)
            return [self._licensed(result, item, bases[0], licence) for result in results]
        except _MALFORMED as error:
            return [_invalid(where, error)]

    def _licensed(self, result: Found | InputError, item: Json, base: str, licence: str | None) -> Found | InputError:
        if isinstance(result, InputError):
            return result
        link = next((link for link in links_of(item) if link.get("rel") == "collection"), None)
        if link and not licence:
            collection = resolve(base, link["href"])
            would_go_online = is_remote(collection) and not is_remote(result.href)
            if collection not in self._licences and not would_go_online:
                self._licences[collection] = _licence_of(collection)
            licence = self._licences.get(collection)
        return replace(result, licence=licence)


def _bases(document: Json, location: str) -> list[str]:
    """What a document's relative links start from: where it is, or else where it says that it came from."""
    own = [resolve(location, link["href"]) for link in links_of(document) if link.get("rel") == "self"]
    return list(dict.fromkeys([location, *own[:1]]))


def _bases_within(document: Json, page: str) -> list[str]:
    """For a document among results. A server's page is not its home; a saved one may have its files beside it."""
    bases = _bases(document, page) if isinstance(document, dict) else [page]
    return bases[::-1] if is_remote(page) else bases


def _next_page(page: Json, location: str, origin: _Link, count: int) -> Iterator[_Link | InputError]:
    pages = (*origin.earlier_pages, count)
    links = sorted((link for link in links_of(page) if link.get("rel") == "next"), key=_is_json, reverse=True)
    has_run_dry = pages[-_MOST_EMPTY_PAGES:] == (0,) * _MOST_EMPTY_PAGES
    if links and not has_run_dry:
        link = replace(_as_link(links[0], _bases(page, location), origin), earlier_pages=pages)
        if link.key != origin.key:
            yield link
            return
    matched = page.get("numberMatched") or (page.get("context") or {}).get("matched")
    if is_remote(location) and isinstance(matched, int) and matched > sum(pages):
        cause = f"matches {matched:,} Items, but gave only {sum(pages):,}"
        yield InputError(redact(location), cause, "Raise the search's `limit`, or split it by area or time")


def _as_link(link: Json, bases: list[str], origin: _Link) -> _Link:
    headers = {name: _header_text(value) for name, value in (link.get("headers") or {}).items()}
    method = (link.get("method") or "GET").upper()
    body = link.get("body") if method == "POST" else None
    if link.get("merge"):
        headers = origin.headers | headers
        body = (origin.body or {}) | (body or {}) if method == "POST" else None
    hrefs = tuple(dict.fromkeys(resolve(base, link["href"]) for base in bases))
    return _Link(hrefs, method, headers, body, origin.licence)


def _header_text(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def _is_json(link: Json) -> bool:
    return "json" in (link.get("type") or "json")


def _read(link: _Link) -> tuple[str, Json]:
    """The document, and where it was found after any redirects."""
    errors = []
    for href in link.hrefs:
        try:
            location, text = _fetch(href, link)
        except InputError as error:
            errors.append(error)
            continue
        if suffix(href) in LINE_SUFFIXES:
            return location, {"features": [json.loads(line) for line in text.splitlines() if line.strip()]}
        document = json.loads(text)
        return location, {"features": document} if isinstance(document, list) else document
    raise errors[0]


def _fetch(href: str, link: _Link) -> tuple[str, bytes]:
    if in_bucket(href):
        return href, files.read(href)
    if is_remote(href):
        from geodet.fetch import client

        answer = client.fetch(client.Request(href, link.method, link.headers, link.body))
        return answer.url, answer.body
    try:
        return os.path.abspath(href), Path(href).read_bytes()  # noqa: PTH100 (links keep their names)
    except OSError as error:
        raise InputError(redact(href), f"cannot be read ({error.strerror})", "Check the path") from None


def _licence_of(collection: str) -> str | None:
    with suppress(InputError, *_MALFORMED):
        return _read(_Link((collection,)))[1].get("license")
    return None


def _invalid(where: str, error: Exception) -> InputError:
    if isinstance(error, KeyError):
        detail = f"it lacks {error}"
    elif isinstance(error, json.JSONDecodeError):
        detail = f"it is not JSON, or is cut short, at line {error.lineno}"
    else:
        detail = "a field holds the wrong kind of value"
    return InputError(where, f"is not valid STAC ({detail})", FIX)
