"""Adds a run to the static catalog, whole or not at all, while other processes add theirs."""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.disk import flush
from geodet.errors import GeodetError, InputError, OutputError
from geodet.publish.folder import ITEM, RunFolder, collection_name, read_json
from geodet.publish.stac import CATALOG, COLLECTION, add_item, checksum, new_catalog, new_collection, set_children
from geodet.vectors.read import check_name

STAGING = ".staging"


def check_destination(out: Path, collection: str) -> None:
    """Refuse, before any work is done, a catalog that could not take the run."""
    try:
        collection_name(collection)
    except ValueError as error:
        raise InputError(f"collection `{collection}`", str(error), "Choose another") from None
    check_name(out)
    with explained_writes(out):
        for path in (out / CATALOG, out / collection / COLLECTION):
            if path.exists() and not all(key in read_json(path) for key in ("stac_version", "links")):
                raise OutputError(path, "is not part of a STAC catalog", "Choose another folder with --out")
        (out / STAGING / collection).mkdir(parents=True, exist_ok=True)


def catalog_lock(out: Path) -> FileLock:
    """Held by whoever changes which runs the catalog holds, or must see that unchanged."""
    return FileLock(out / STAGING / ".lock")


@contextmanager
def staging(out: Path, collection: str, run_id: str) -> Iterator[Path]:
    """A hidden folder to write a run in, which joins the catalog if the block ends well.

    It replaces an earlier run of the same id, unless only the earlier one is complete.
    """
    check_destination(out, collection)
    work = out / STAGING / collection / run_id
    # One place per run, so that the next attempt clears what a killed one left.
    with explained_writes(out), FileLock(f"{work}.lock"):
        shutil.rmtree(work, ignore_errors=True)
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
            flush(*(work / "new").rglob("*"))
            with catalog_lock(out):
                _commit(work, out / collection / run_id)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _commit(work: Path, target: Path) -> None:
    if RunFolder(target).complete and not RunFolder(work / "new").complete:
        return
    home = target.parent
    out = home.parent
    catalog = read_json(out / CATALOG) if (out / CATALOG).exists() else new_catalog()
    set_children(catalog, {home.name, *(path.parent.name for path in out.glob(f"[!.]*/{COLLECTION}"))})
    # All that needs space is written first, so a full disk stops the run before anything visible changes.
    (work / CATALOG).write_text(json.dumps(catalog, indent=1))
    (work / COLLECTION).write_text(json.dumps(_collection(home, RunFolder(work / "new").item)))
    flush(work / CATALOG, work / COLLECTION, *copy_users_files(target, work / "new"))
    home.mkdir(exist_ok=True)
    if target.exists():
        target.rename(work / "old")
    (work / "new").rename(target)
    (work / COLLECTION).replace(home / COLLECTION)
    (work / CATALOG).replace(out / CATALOG)


def edited_mark() -> str:
    """What goes before the name of a user's file that must make way for a new one."""
    return f"{datetime.now(UTC):edited-%Y%m%d-%H%M%S-}"


def copy_users_files(old: Path, new: Path) -> list[Path]:
    """Keep what a user added to a run that is being replaced, or changed in it. Returns the copies."""
    if not old.exists():
        return []
    assets = {}
    with suppress(GeodetError, KeyError):  # Without a sound Item, any file may be theirs.
        assets = RunFolder(old).item["assets"]
    taken = {*assets, *(path.relative_to(new).as_posix() for path in new.rglob("*"))}
    mark = edited_mark()
    copies = []
    for path in filter(Path.is_file, old.rglob("*")):
        name = path.relative_to(old).as_posix()
        is_as_written = name in assets and assets[name].get("file:checksum") == checksum(path)
        has_journal = Path(f"{path}-wal").exists()
        if name == ITEM or (is_as_written and not has_journal):
            continue
        # A GeoPackage's journal must stay with the file that it belongs to.
        owner = re.sub(r"-(wal|shm|journal)$", "", name)
        copy = new / name
        if owner in taken:
            copy = copy.with_name(mark + copy.name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copies.append(shutil.copyfile(path, copy))
    return copies


def _collection(home: Path, item: dict[str, Any]) -> dict[str, Any]:
    """The Collection with `item` in it. It also gains runs that were copied in, and loses those that were deleted."""
    collection = read_json(home / COLLECTION) if (home / COLLECTION).exists() else new_collection(home.name)
    present = {f"./{name}/{ITEM}" for name in os.listdir(home)} if home.exists() else set()  # noqa: PTH208
    present.discard(f"./{item['id']}/{ITEM}")
    collection["links"] = [link for link in collection["links"] if link["rel"] != "item" or link["href"] in present]
    for href in sorted(present - {link["href"] for link in collection["links"]}):
        with suppress(GeodetError, KeyError, TypeError):  # A damaged neighbour must not cost this run.
            add_item(collection, read_json(home / href), href)
    add_item(collection, item, f"./{item['id']}/{ITEM}")
    return collection


@contextmanager
def explained_writes(out: Path) -> Iterator[None]:
    """Turn a failure to write under `out` into a message."""
    try:
        yield
    except (OSError, DataLayerError, DataSourceError) as error:
        if isinstance(error, OSError) and (error.errno is None or isinstance(error, ConnectionError | TimeoutError)):
            raise  # The detections arrive inside the block, and a lost connection is no fault of the disk.
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "disk is full" in str(error)
        if full:
            raise OutputError(out, "the disk is full", "Free some space and repeat the command") from error
        cause = f"results cannot be written ({getattr(error, 'strerror', None) or error})"
        raise OutputError(out, cause, "Check that the folder is writable and its disk has space") from error
