"""Finds imagery that cannot be read yet, because it is packed or still being downloaded."""

import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from geodet.errors import InputError
from geodet.fetch import files
from geodet.hrefs import file_name, redact, suffix
from geodet.imagery.filenames import (
    ARCHIVE_SUFFIXES,
    MIXED_SUFFIXES,
    PICTURE_SUFFIXES,
    RASTER_SUFFIXES,
    has_placing_sidecar,
)

_UNFINISHED_SUFFIXES = {".part", ".partial", ".crdownload", ".download"}
_COMPRESSIONS = {".gz", ".bz2", ".xz"}
_FIX = "Unpack it, or move it out of the folder"


def find_packed(listed: Sequence[str]) -> Iterator[InputError]:
    """An error for each file that may hold imagery which is not also in the folder."""
    names = {file_name(file) for file in listed}
    for file in listed:
        inner_name = file_name(file).rpartition(".")[0]
        if suffix(file) in _UNFINISHED_SUFFIXES:
            may_be_imagery = suffix(inner_name) in {"", *RASTER_SUFFIXES, *ARCHIVE_SUFFIXES}
            if may_be_imagery and inner_name not in names:
                yield InputError(redact(file), "is an unfinished download", "Let it finish, or delete it")
        elif suffix(file) in ARCHIVE_SUFFIXES and (cause := _why_unread(file, inner_name, names, listed)):
            yield InputError(redact(file), cause, _FIX)


def _why_unread(archive: str, inner_name: str, names: set[str], listed: Sequence[str]) -> str | None:
    if suffix(inner_name) in RASTER_SUFFIXES - MIXED_SUFFIXES:
        return None if inner_name in names else "is an image that is still packed"
    if suffix(archive) in _COMPRESSIONS and suffix(inner_name) != ".tar":
        return None
    try:
        images = _images_in_zip(archive) if suffix(archive) == ".zip" else _first_image_in_tar(archive)
    except (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, InputError):
        unpacked_folder = archive.rpartition(".")[0].removesuffix(".tar") + "/"
        is_unpacked = any(file.startswith(unpacked_folder) for file in listed)
        return None if is_unpacked else "is an archive that cannot be looked into, and may hold imagery"
    missing = [image for image in images if file_name(image) not in names]
    return f"is an archive that holds imagery, such as {file_name(missing[0])}" if missing else None


def _images_in_zip(archive: str) -> list[str]:
    with files.open_file(archive) as file:
        if not file.read(1):
            return []
        members = zipfile.ZipFile(file).namelist()
    lower_case = {member.lower() for member in members}
    return [
        member
        for member in members
        if _is_raster(member) or (suffix(member) in PICTURE_SUFFIXES and has_placing_sidecar(member, lower_case))
    ]


def _first_image_in_tar(archive: str) -> list[str]:
    """A tar has no index, and reading on to its end could take minutes."""
    with tarfile.open(archive) as packed:
        return next(([member.name] for member in packed if _is_raster(member.name)), [])


def _is_raster(member: str) -> bool:
    is_hidden = PurePosixPath(member).name.startswith(".")
    return suffix(member) in RASTER_SUFFIXES - PICTURE_SUFFIXES - {".gpkg", ".kmz"} and not is_hidden
