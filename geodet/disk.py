"""Writes a file whole or not at all, while other threads and processes read or write it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def flush(*paths: Path) -> None:
    """Put files on the disk, so that a power cut after a rename cannot leave them empty."""
    for path in filter(Path.is_file, paths):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
