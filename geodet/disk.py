"""Writes a file whole or not at all, while other threads and processes read or write it."""

import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft to write, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those that a killed writer left. Only for a folder in which nobody else is writing."""
    for draft in folder.glob(".*.part"):
        draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_cached(path: Path, content: bytes, origin: object) -> None:
    """Save what can be made again, if the disk allows. `origin` is all that could change it."""
    with suppress(OSError):
        write_whole(path, _checksum(content, origin) + b"\n" + content)


def read_cached(path: Path, origin: object) -> bytes | None:
    """None if it is missing, damaged, or of another origin."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if checksum == _checksum(content, origin) else None


def _checksum(content: bytes, origin: object) -> bytes:
    return str(zlib.crc32(content, zlib.crc32(repr(origin).encode()))).encode()


def flush(*paths: Path) -> None:
    """Put files on the disk, so that a power cut after a rename cannot leave them empty."""
    for path in filter(Path.is_file, paths):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
