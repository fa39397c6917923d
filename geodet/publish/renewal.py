"""Lets a finished run stand again, when its command is repeated after another has run the same scenes."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime

from geodet.disk import write_whole
from geodet.publish.folder import CREATED_FORMAT, ITEM, RunFolder


def renew(run: RunFolder) -> None:
    """Of two results for a scene the one made later stands, so a run that has given way is dated now."""
    later = _later_runs(run)
    if not later or not _share_scenes(run, later):
        return
    from geodet.publish.tree import catalog_lock, explained_writes

    out = run.path.parent.parent
    created = datetime.now(UTC).strftime(CREATED_FORMAT)
    item = run.item | {"properties": run.properties | {"created": created}}
    with explained_writes(out), catalog_lock(out):
        write_whole(run.path / ITEM, json.dumps(item, indent=1).encode())
        os.utime(run.path.parent)  # A server watches the time of the collection's folder.


def _later_runs(run: RunFolder) -> list[RunFolder]:
    """A file is no older than its run, so most Items need not be read."""
    made = run.created.timestamp()
    later = []
    for item in run.path.parent.glob(f"[!.]*/{ITEM}"):
        with suppress(OSError):
            if item.parent != run.path and item.stat().st_mtime > made - 2:  # Some disks round times to two seconds.
                later.append(RunFolder(item.parent))
    return later


def _share_scenes(run: RunFolder, others: list[RunFolder]) -> bool:
    from geodet.publish.damage import DAMAGE  # Slow to import, and a finished run seldom needs it.

    ours = _scene_ids(run)
    for other in others:
        with suppress(*DAMAGE):  # A run that cannot be read replaces nothing.
            if other.created > run.created and ours & _scene_ids(other):
                return True
    return False


def _scene_ids(run: RunFolder) -> set[str]:
    return set(run.layer("coverage").tally("scene_id")) - {""}
