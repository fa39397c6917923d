"""The steps of `geodet publish`."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from filelock import FileLock

from geodet.errors import GeodetError, InputError, NotFoundError
from geodet.hrefs import from_user, in_bucket, is_remote, looks_like_url, redact
from geodet.publish.folder import ITEM
from geodet.publish.stac import CATALOG, COLLECTION
from geodet.publish.tree import STAGING
from geodet.publish.whereabouts import STATE_FOLDER
from geodet.sharing.documents import read_document
from geodet.sharing.everything import offer_everything
from geodet.sharing.ledger import Ledger
from geodet.sharing.parcels import ChangedError, Offer
from geodet.sharing.targets import Folder, Prefix, Target
from geodet.sharing.transfer import Tally, Transfer

ATTEMPTS = 4
"""At a collection whose runs are being replaced or removed meanwhile."""
_MAY_LOCATE = {".parquet", ".gpkg", ".geojson", ".csv", ".kml", ".zip", ".shp", ".json", ".jsonl", ".html"}
_MAY_LOCATE |= {".png", ".jpg", ".jpeg", ".tif", ".sqlite"}


@dataclass
class Published(Tally):
    catalog: str = ""
    collections: list[str] = field(default_factory=list)
    exposed: list[str] = field(default_factory=list)
    """After zone counts were published: the files and folders there that may still locate buildings."""


def publish(
    out: str | os.PathLike[str],
    to: str | os.PathLike[str],
    collection: str | None = None,
    zones_only: bool = False,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Published:
    """Make the copy at `to`, a folder or s3://BUCKET/PREFIX, hold what the catalog `out` holds now."""
    source = _source(os.fspath(out))
    target = _target(os.fspath(to), source)
    origin = _digest(str(source.resolve()))
    result = Published(catalog=target.href(CATALOG))
    with _turn(source, target):
        read_document(target, CATALOG)
        offers = {name: _offer(source / name, zones_only) for name in _collections(source, origin, target, collection)}
        result.collections = [name for name, offer in offers.items() if offer.parcels]
        if zones_only and not result.collections:
            fix = "Repeat its run with --zones. Nothing was published, and an earlier copy is as it was"
            raise InputError(collection or source, "has no zones", fix)

        # Every collection is looked at before any is written, so that a refusal changes nothing.
        transfers = {name: Transfer(source / name, origin, offer, target) for name, offer in offers.items()}
        for name in offers:
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    transfers[name].make(result, progress)
                    break
                except ChangedError:
                    if attempt == ATTEMPTS:
                        raise
                    offers[name] = _offer(source / name, zones_only)
                    transfers[name] = Transfer(source / name, origin, offers[name], target)
            result.notes += offers[name].notes
    if zones_only:
        _look_for_buildings(target, transfers, result)
    return result


def _source(out: str) -> Path:
    fix = "Give the folder that `geodet run --out` wrote"
    if looks_like_url(out):
        raise InputError(redact(out), "is a URL, where the catalog to copy from is needed", fix)
    source = Path(out).expanduser()
    if (source / COLLECTION).is_file():
        fix = f"Give {source.resolve().parent} with --collection {source.resolve().name}"
        raise InputError(source, "is a collection, not a catalog", fix)
    if not (source / CATALOG).is_file() and not any(source.glob(f"[!.]*/{COLLECTION}")):
        raise NotFoundError(source, "holds no catalog", fix)
    return source


def _target(to: str, source: Path) -> Target:
    fix = "Give a folder, or s3://BUCKET/PREFIX"
    if not to.strip():
        raise InputError("geodet publish", "the destination is blank", fix)
    href = from_user(to)
    if in_bucket(href) and href.partition("://")[2].partition("/")[0]:
        return Prefix(href.rstrip("/"))
    if is_remote(href) or looks_like_url(href):
        raise InputError(redact(href), "cannot be published to", fix)
    folder = Path(href)
    if folder.resolve().is_relative_to(source.resolve()):
        raise InputError(folder, "is in the catalog that is to be copied", "Give a folder outside it")
    if folder.is_file():
        raise InputError(folder, "is a file", fix)
    return Folder(folder)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


@contextmanager
def _turn(source: Path, target: Target) -> Iterator[None]:
    """A scheduled command may start before its last start has ended."""
    place = str(target.path.resolve()) if isinstance(target, Folder) else target.href()
    with ExitStack() as stack:
        with suppress(OSError):  # A read-only catalog can be published too.
            stack.enter_context(FileLock(source / STAGING / f".publish-{_digest(place)}.lock"))
        yield


def _collections(source: Path, origin: str, target: Target, only: str | None) -> list[str]:
    """Those of the source, and those that it has published and no longer has."""
    names = {item.parent.parent.name for item in source.glob(f"[!.]*/[!.]*/{ITEM}")}
    for name in target.folders():
        if name not in names and only in (None, name):
            with suppress(GeodetError):  # It may be anyone's folder.
                if Ledger.read(target.inside(name)).origin == origin:
                    names.add(name)
    if only is None:
        if not names:
            raise NotFoundError(source, "holds no run", "Give the folder that `geodet run --out` wrote")
        return sorted(names)
    if only not in names:
        raise NotFoundError(only, f"is not a collection of {source}", f"Name one of: {', '.join(sorted(names))}")
    return [only]


def _offer(home: Path, zones_only: bool) -> Offer:
    make = offer_everything
    if zones_only:
        from geodet.sharing.zone_counts import offer_zone_counts  # Slow to import.

        make = offer_zone_counts
    try:
        for _ in range(ATTEMPTS - 1):
            with suppress(ChangedError):
                return make(home)
        return make(home)
    except OSError as error:
        raise InputError(error.filename or home, f"cannot be read ({error.strerror})", "Check it") from None


def _look_for_buildings(target: Target, transfers: dict[str, Transfer], result: Published) -> None:
    """What is not geodet's to delete is named instead."""
    for transfer in transfers.values():
        result.exposed += [href for href in transfer.left_behind if PurePosixPath(href).suffix.lower() in _MAY_LOCATE]
    for name in target.folders():
        if name in transfers:
            continue
        other = target.inside(name)
        is_private = name in (STATE_FOLDER, STAGING) and other.stamps()
        if is_private or (other.read(COLLECTION) and any(file.endswith(f"/{ITEM}") for file in other.stamps())):
            result.exposed.append(other.href())
    if result.removed and target.may_keep_deleted():
        result.notes.append(
            f"If {target.href()} keeps old versions of its objects, those of the deleted files still locate buildings."
        )
