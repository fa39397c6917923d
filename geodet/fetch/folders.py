"""Lists the files in a folder or pattern, by the same rules on a disk and in a bucket."""

# pathlib raises on a forbidden folder, and takes no absolute pattern.
# ruff: noqa: PTH112, PTH113, PTH207

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from geodet.errors import InputError
from geodet.hrefs import in_bucket, is_remote, redact

SYSTEM_FOLDERS = {
    "lost+found",
    "system volume information",
    "$recycle.bin",
    "recycler",
    "recycled",
    "#recycle",
    "#snapshot",
    "@eadir",
    "@recycle",
    "__macosx",
}
"""In lower case. What operating systems, network disks and archivers keep for themselves."""
UNFINISHED_SUFFIXES = {".part", ".partial", ".crdownload", ".download"}
"""What browsers and download tools add to a name until the file is whole."""
_WILDCARD = re.compile(r"[*?[]")


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    system_folders: list[str] = field(default_factory=list)
    """Those that were passed over. Hidden files and folders are passed over too."""
    unreadable: list[InputError] = field(default_factory=list)
    """Folders that could not be listed."""


def list_files(href: str) -> Listing | None:
    """The files, at any depth, in a folder or in whatever a pattern matches. None if `href` is neither."""
    if in_bucket(href):
        listing = _list_bucket(href)
    elif is_remote(href) or os.path.isfile(href):
        listing = None
    else:
        listing = _list_disk(href)
    if listing:
        listing.files.sort()
    return listing


def unfinished_download(href: str) -> InputError:
    return InputError(redact(href), "is an unfinished download", "Let it finish, or delete it")


def is_pattern(href: str) -> bool:
    return bool(_WILDCARD.search(href)) and not os.path.isdir(href)


def _readings(pattern: str) -> tuple[str, str]:
    """Brackets are more often part of a name, as in `flight [2]/*.tif`, so that is tried first."""
    return pattern.replace("[", "[[]"), pattern


def _list_disk(href: str) -> Listing | None:
    listing = Listing()
    if os.path.isdir(href):
        _walk(href, listing, set())
        return listing
    if not is_pattern(href):
        return None
    literal, usual = _readings(href)
    matches = glob.glob(literal, recursive=True) or glob.glob(usual, recursive=True)
    if not matches:
        raise InputError(href, "matches no file", "Check the path")
    top = _fixed_folder(href, os.sep)
    walked: set[str] = set()
    for match in matches:
        if _is_passed_over(top, match, os.sep, listing):
            continue
        if os.path.isdir(match):
            _walk(match.rstrip(os.sep), listing, walked)
        else:
            listing.files.append(match)
    listing.files = list(set(listing.files))
    return listing


def _walk(top: str, listing: Listing, walked: set[str]) -> None:
    def refuse(error: OSError) -> None:
        cause = f"cannot be listed ({error.strerror})"
        listing.unreadable.append(InputError(error.filename, cause, "Check its permissions"))

    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        if os.path.realpath(folder) in walked:
            folders.clear()
            continue
        walked.add(os.path.realpath(folder))
        prefix = folder.rstrip(os.sep) + os.sep
        folders[:] = [name for name in sorted(folders) if not _is_passed_over(prefix, prefix + name, os.sep, listing)]
        listing.files += [prefix + name for name in files if not name.startswith(".")]


def _list_bucket(href: str) -> Listing | None:
    from geodet.fetch import buckets

    top = _fixed_folder(href, "/") if is_pattern(href) else href.rstrip("/") + "/"
    objects = buckets.list_below(top)
    if is_pattern(href):
        literal, usual = _readings(href.rstrip("/"))
        objects = _matching(objects, literal) or _matching(objects, usual)
        if not objects:
            raise InputError(redact(href), "matches no file", "Check the address")
    if not objects:
        return None
    listing = Listing()
    listing.files = [path for path in objects if not _is_passed_over(top, path, "/", listing)]
    return listing


def _fixed_folder(pattern: str, separator: str) -> str:
    """The part of a pattern up to the last separator before its first wildcard."""
    fixed = _WILDCARD.split(pattern)[0]
    return fixed[: fixed.rfind(separator) + 1]


def _matching(objects: list[str], pattern: str) -> list[str]:
    return [path for path in objects if _matches(path.split("/"), pattern.split("/"))]


def _matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path, or a folder that holds it, matches. `**` stands for any number of folders."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(names[skipped:], pattern[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:])


def _is_passed_over(top: str, path: str, separator: str, listing: Listing) -> bool:
    """Whether the way from `top` to `path` is hidden, or leads through a system folder, which is then noted."""
    for folder, name in _steps(top, path, separator):
        if name.startswith("."):
            return True
        if name.lower() in SYSTEM_FOLDERS:
            if folder not in listing.system_folders:
                listing.system_folders.append(folder)
            return True
    return False


def _steps(top: str, path: str, separator: str) -> Iterator[tuple[str, str]]:
    names = path.removeprefix(top).split(separator)
    for depth, name in enumerate(names, 1):
        yield top + separator.join(names[:depth]), name
