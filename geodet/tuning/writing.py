"""Explains a failure to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geodet.errors import OutputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Check that its folder exists, is writable and has space"
        raise OutputError(path, f"cannot be written ({error.strerror})", fix) from None
