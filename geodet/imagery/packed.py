"""Finds imagery that cannot be read yet, because it is packed or still being downloaded."""

import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import IO

from geodet.errors import InputError
from geodet.fetch import files, folders
from geodet.hrefs import file_name, redact, suffix
from geodet.imagery.filenames import (
    ARCHIVE_SUFFIXES,
    MIXED_SUFFIXES,
    PICTURE_SUFFIXES,
    RASTER_SUFFIXES,
    has_placing_sidecar,
)

_COMPRESSIONS = {".gz", ".bz2", ".xz"}
_FIX = "Unpack it, or move it out of the folder"
_COMPARED_BYTES = 1 << 16

Namesakes = Mapping[str, Sequence[str]]
"""The listed files of each name."""


def find_packed(listed: Sequence[str]) -> Iterator[InputError]:
    """An error for each file that may hold imagery which is not also in the folder."""
    by_name = defaultdict(list)
    for file in listed:
        by_name[file_name(file)].append(file)
    for file in listed:
        inner_name = file_name(file).rpartition(".")[0]
        if suffix(file) in folders.UNFINISHED_SUFFIXES:
            may_be_imagery = suffix(inner_name) in {"", *RASTER_SUFFIXES, *ARCHIVE_SUFFIXES}
            if may_be_imagery and not _is_beside(file, inner_name, by_name):
                yield folders.unfinished_download(file)
        elif suffix(file) in ARCHIVE_SUFFIXES and (cause := _why_unread(file, inner_name, by_name, listed)):
            yield InputError(redact(file), cause, _FIX)


def _why_unread(archive: str, inner_name: str, by_name: Namesakes, listed: Sequence[str]) -> str | None:
    if suffix(inner_name) in RASTER_SUFFIXES - MIXED_SUFFIXES:
        return None if _is_beside(archive, inner_name, by_name) else "is an image that is still packed"
    if suffix(archive) in _COMPRESSIONS and suffix(inner_name) != ".tar":
        return None
    find_missing = _missing_from_zip if suffix(archive) == ".zip" else _missing_from_tar
    try:
        missing = find_missing(archive, by_name)
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, tarfile.TarError, InputError):
        unpacked_folder = archive.rpartition(".")[0].removesuffix(".tar") + "/"
        is_unpacked = any(file.startswith(unpacked_folder) for file in listed)
        return None if is_unpacked else "is an archive that cannot be looked into, and may hold imagery"
    return f"is an archive that holds imagery, such as {file_name(missing)}" if missing else None


def _is_beside(file: str, name: str, by_name: Namesakes) -> bool:
    """Whether a file of that name is in the folder of `file`, or below it."""
    folder = file.removesuffix(file_name(file))
    return any(namesake.startswith(folder) for namesake in by_name.get(name, ()))


def _missing_from_zip(archive: str, by_name: Namesakes) -> str | None:
    """An image of the archive that is not unpacked."""
    with files.open_file(archive) as file:
        if not file.read(1):
            return None
        packed = zipfile.ZipFile(file)
        lower_case = {member.lower() for member in packed.namelist()}
        images = [
            member
            for member in packed.namelist()
            if _is_raster(member) or (suffix(member) in PICTURE_SUFFIXES and has_placing_sidecar(member, lower_case))
        ]
        if absent := [image for image in images if file_name(image) not in by_name]:
            return absent[0]
        return images[0] if images and not _has_copy(images[0], packed.open(images[0]), by_name) else None


def _missing_from_tar(archive: str, by_name: Namesakes) -> str | None:
    """Only its first image counts. A tar has no index, and reading on to its end could take minutes."""
    with tarfile.open(archive) as packed:
        for member in packed:
            if _is_raster(member.name) and (content := packed.extractfile(member)):
                return None if _has_copy(member.name, content, by_name) else member.name
    return None


def _has_copy(member: str, content: IO[bytes], by_name: Namesakes) -> bool:
    """The name alone does not tell, since each day's delivery may hold an `ortho.tif`."""
    start = content.read(_COMPARED_BYTES)
    for namesake in by_name.get(file_name(member), ()):
        with files.open_file(namesake) as file:
            if file.read(_COMPARED_BYTES) == start:
                return True
    return False


def _is_raster(member: str) -> bool:
    is_hidden = PurePosixPath(member).name.startswith(".")
    return suffix(member) in RASTER_SUFFIXES - PICTURE_SUFFIXES - {".gpkg", ".kmz"} and not is_hidden
