"""The catalog and the Collections of a copy. They link what is whole there, and keep what others have linked."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from geodet.errors import OutputError
from geodet.publish.damage import DAMAGE
from geodet.publish.stac import CATALOG, COLLECTION, Json, add_item, link, new_catalog, new_collection
from geodet.sharing.parcels import Content
from geodet.sharing.targets import Target

_WORDS = ("title", "description", "keywords", "providers")
"""What a person may have written about a catalog or a collection."""


def read_document(target: Target, name: str) -> Json | None:
    content = target.read(name)
    if content is None:
        return None
    with suppress(*DAMAGE):
        document = json.loads(content)
        if "stac_version" in document and all(each["rel"] and each["href"] for each in document["links"]):
            return document
    raise OutputError(target.href(name), "is not part of a STAC catalog", "Publish to another place")


def write_document(target: Target, name: str, document: Json) -> None:
    """Unless it is there already."""
    if read_document(target, name) != document:
        target.write({name: Content.of_json(document)})


def _words(path: Path) -> Json:
    with suppress(*DAMAGE):
        document = json.loads(path.read_bytes())
        return {key: document[key] for key in _WORDS if key in document}
    return {}


def linked_items(collection: Json | None) -> list[str]:
    """The names of those in the collection's folder."""
    hrefs = [each["href"] for each in collection["links"] if _is_own_item(each)] if collection else []
    return [unquote(href.removeprefix("./")) for href in hrefs]


def _is_own_item(each: Json) -> bool:
    return bool(each["rel"] == "item" and each["href"].startswith("./"))


def collection_of(source: Path, present: Json | None, items: dict[str, Json]) -> Json:
    """`items` are by name, and there must be one. `present` is the Collection that the copy has."""
    collection = (present or new_collection(source.name)) | _words(source / COLLECTION)
    others = [each for each in collection["links"] if not _is_own_item(each)]
    collection["links"] = []
    for name, item in sorted(items.items()):
        add_item(collection, item, f"./{name}")
    collection["links"] = others + collection["links"]
    return collection


def without_items(collection: Json, names: Iterable[str]) -> Json:
    hrefs = {f"./{name}" for name in names}
    return collection | {"links": [each for each in collection["links"] if each["href"] not in hrefs]}


def set_child(target: Target, source: Path, is_linked: bool) -> None:
    """Link the collection `source` from the copy's catalog, or stop linking it."""
    present = read_document(target, CATALOG)
    if present is None and not is_linked:
        return
    catalog = present or (new_catalog() | _words(source.parent / CATALOG))
    ours = re.compile(rf"(\./)?{re.escape(source.name)}/{COLLECTION}")
    links = [each for each in catalog["links"] if not ours.fullmatch(each["href"])]
    was_linked = len(links) < len(catalog["links"])
    if is_linked != was_linked:
        added = [link("child", f"./{source.name}/{COLLECTION}")] if is_linked else []
        write_document(target, CATALOG, catalog | {"links": links + added})
