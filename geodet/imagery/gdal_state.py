"""The settings that GDAL and rasterio keep for a whole process. They hold only while geodet reads."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning

CACHE_BYTES = 32 << 20
"""Reads follow the blocks, so little is needed twice. GDAL's default is 5% of the machine's memory in every process."""
_IGNORE_UNREFERENCED = ("ignore", None, NotGeoreferencedWarning, None, 0)
"""Such a file gets geodet's own message."""

_lock = threading.Lock()
_readers = 0
_restore = ExitStack()


@contextmanager
def borrowed() -> Iterator[None]:
    """The first thread to enter changes the settings, and the last to leave puts them back."""
    global _readers
    with _lock:
        if not _readers:
            _change()
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers:
                _restore.close()


def _change() -> None:
    if "GDAL_CACHEMAX" not in os.environ:
        _restore.callback(set_gdal_config, "GDAL_CACHEMAX", get_gdal_config("GDAL_CACHEMAX"))
        set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
    if _IGNORE_UNREFERENCED not in warnings.filters:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        _restore.callback(_stop_ignoring)


def _stop_ignoring() -> None:
    """`catch_warnings` would also undo whatever other threads have changed meanwhile."""
    with suppress(ValueError):
        warnings.filters.remove(_IGNORE_UNREFERENCED)  # type: ignore[attr-defined]
