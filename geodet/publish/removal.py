"""Takes a run out of the static catalog, leaving its links whole. The collection's reviews are not touched."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from geodet.disk import flush, write_whole
from geodet.errors import GeodetError, NotFoundError
from geodet.publish.folder import ITEM, RunFolder, read_json
from geodet.publish.stac import CATALOG, COLLECTION, add_item, new_collection, set_children
from geodet.publish.tree import STAGING, catalog_lock, copy_users_files, explained_writes
from geodet.publish.whereabouts import STATE_FOLDER, forget_whereabouts

KEPT = "removed"
"""Under the state folder: what users had added to removed runs, or changed in them."""


def find_run(out: Path, collection: str, run_id: str) -> RunFolder:
    """For names that come from outside. They cannot lead to any other kind of folder, or through a link."""
    folder = out / collection / run_id
    is_plain = all(name == Path(name).name and not name.startswith(".") for name in (collection, run_id))
    with suppress(OSError, ValueError):
        if is_plain and folder.resolve() == out.resolve() / collection / run_id and (folder / ITEM).is_file():
            return RunFolder(folder)
    raise NotFoundError(run_id, f"is not a run of {collection}", "Check both names")


def remove_run(run: RunFolder) -> None:
    """The links go first, so that a crash leaves a run that is not linked, and never a link to nothing."""
    home = run.path.parent
    out = home.parent
    work = out / STAGING / home.name / run.path.name
    with explained_writes(out):
        work.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{work}.lock"):
            find_run(out, home.name, run.path.name)  # Someone may have been quicker.
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            try:
                _keep_users_files(run)
                with catalog_lock(out):
                    _unlink(run)
                    run.path.rename(work / "old")
                    _tidy(run)
            finally:
                shutil.rmtree(work, ignore_errors=True)


def _keep_users_files(run: RunFolder) -> None:
    """An edited GeoPackage may hold corrections that nobody has imported yet."""
    home = run.path.parent
    flush(*copy_users_files(run.path, home.parent / STATE_FOLDER / KEPT / home.name / run.path.name))


def _unlink(run: RunFolder) -> None:
    """A Collection with no Item is not valid, so the last run takes it along."""
    home = run.path.parent
    out = home.parent
    collection = _collection_without(run)
    if any(link["rel"] == "item" for link in collection["links"]):
        write_whole(home / COLLECTION, json.dumps(collection, indent=1).encode())
        return
    if (out / CATALOG).exists():
        catalog = read_json(out / CATALOG)
        set_children(catalog, {path.parent.name for path in out.glob(f"[!.]*/{COLLECTION}")} - {home.name})
        write_whole(out / CATALOG, json.dumps(catalog, indent=1).encode())
    (home / COLLECTION).unlink(missing_ok=True)


def _collection_without(run: RunFolder) -> dict[str, Any]:
    """Made anew from the other Items, so that its extent and licence shrink too."""
    home = run.path.parent
    collection = read_json(home / COLLECTION) if (home / COLLECTION).exists() else new_collection(home.name)
    collection["links"] = [link for link in collection["links"] if link["rel"] != "item"]
    for item in sorted(home.glob(f"[!.]*/{ITEM}")):
        if item.parent != run.path:
            with suppress(GeodetError, KeyError, TypeError):  # A damaged neighbour must not hold this up.
                add_item(collection, read_json(item), f"./{item.parent.name}/{ITEM}")
    return collection


def _tidy(run: RunFolder) -> None:
    home = run.path.parent
    out = home.parent
    with suppress(OSError):  # It stays if anything is in it, such as reviews.
        home.rmdir()
    # A run of the same id in another collection shares these records.
    if not any((other / run.path.name).is_dir() for other in out.glob("[!.]*")):
        forget_whereabouts(out, run.path.name)
