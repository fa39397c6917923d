"""Finds the photos and videos of a survey, and gives each a name of its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from geodet.errors import InputError
from geodet.imagery import photos, video
from geodet.imagery.drones import subtitle_of
from geodet.publish.folder import GEOPACKAGE, ITEM
from geodet.publish.stac import CATALOG, COLLECTION

SUFFIXES = photos.SUFFIXES | video.SUFFIXES


def find_files(inputs: Sequence[Path]) -> tuple[dict[str, Path], list[str]]:
    """The files to examine, by their path below the folder they share; and those in folders that are skipped."""
    found: dict[Path, Path] = {}
    skipped = []
    for given in (Path(os.path.abspath(path.expanduser())) for path in inputs):  # noqa: PTH100 (keeps links' names)
        if not given.exists():
            raise InputError(given, "does not exist", "Check the path")
        for path in _walk(given) if given.is_dir() else [given]:
            # A map raster goes on to be refused with the right command; so does whatever was named outright.
            if path == given or path.suffix.lower() in SUFFIXES | photos.RASTER_SUFFIXES:
                found.setdefault(path.resolve(), path)
            elif path.name not in (CATALOG, COLLECTION):
                skipped.append(path)
    if not found:
        raise InputError(inputs[0], "holds no photos or videos", "Give JPEG, PNG or HEIC photos, or MP4 or MOV videos")
    logs = set(flight_logs(found.values()))
    skipped = [path for path in skipped if path not in logs]
    names = _names(list(found.values()), skipped)
    return {names[path]: path for path in sorted(found.values())}, [names[path] for path in skipped]


def flight_logs(files: Iterable[Path]) -> list[Path]:
    """The files beside the videos that are read with them."""
    logs = (subtitle_of(path) for path in files if path.suffix.lower() in video.SUFFIXES)
    return [log for log in logs if log]


def _walk(folder: Path) -> Iterator[Path]:
    """Leaves out hidden files, and the folders of earlier runs, whose annotated pictures are not new evidence."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise InputError(folder, f"cannot be listed ({error.strerror})", "Check its permissions") from None
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not _is_run(entry) and not folder.resolve().is_relative_to(entry.resolve()):
            yield from _walk(entry)


def _is_run(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in (ITEM, GEOPACKAGE))  # noqa: PTH110 (never raises)


def _names(files: Sequence[Path], skipped: Sequence[Path]) -> dict[Path, str]:
    """Every name keeps a folder, which names its building."""
    folders = {path.parent for path in files}
    paths = [*files, *skipped]
    if len({folder.parts[:2] for folder in folders}) > 1:
        # With no folder in common, as on a memory card and at home, the paths below the root would be whole.
        depth = next(depth for depth in count(1) if len({each.parts[-depth:] for each in folders}) == len(folders))
        return {path: _as_text(Path(*path.parts[1:][-depth - 1 :])) for path in paths}
    root = Path(os.path.commonpath(folders))
    root = root.parent if root in folders else root
    return {path: _as_text(Path(os.path.relpath(path, root))) for path in paths}


def _as_text(path: Path) -> str:
    """Bytes that are not UTF-8 are spelled out, since JSON cannot hold them."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")
