"""Reads a remote file, whole or in part. The client is imported on first use, so that local work never loads it."""

import io
import shutil
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from geodet.errors import InputError
from geodet.hrefs import in_bucket, is_remote, redact

if TYPE_CHECKING:
    from geodet.fetch.client import Answer

_DOWNLOAD_BYTES = 16 << 20


class NoRangesError(InputError):
    """A server can send only whole files."""


def read(href: str) -> bytes:
    if in_bucket(href):
        from geodet.fetch import buckets

        return buckets.read(href)
    from geodet.fetch import client

    return client.fetch(client.Request(href)).body


def read_range(href: str, start: int, stop: int) -> bytes:
    byte_range = f"bytes={start}-{stop - 1}"
    if in_bucket(href):
        from geodet.fetch import buckets

        return buckets.read(href, byte_range)
    from geodet.fetch import client

    answer = client.fetch(client.Request(href, headers={"Range": byte_range, "Accept-Encoding": "identity"}))
    return answer.body if answer.status == 206 else answer.body[start:stop]


def version(href: str) -> tuple[int | None, str]:
    """A file's size, if the server gives it, and a text that changes when the file does."""
    if in_bucket(href):
        from geodet.fetch import buckets

        return buckets.version(href)
    answer = _peek(href)
    if answer.status != 206:
        raise NoRangesError(redact(href), "is on a server that cannot send parts of a file", "Download it first")
    size = answer.headers.get("Content-Range", "").rpartition("/")[2]
    stamp = answer.headers.get("ETag", answer.headers.get("Last-Modified"))
    return int(size) if size.isdigit() else None, str(stamp)


def serves_json(href: str) -> bool:
    return not in_bucket(href) and "json" in _peek(href).headers.get("Content-Type", "")


@lru_cache(maxsize=4096)
def answers_to_any_name(href: str) -> bool:
    """Whether a portal sends the same file whatever its address ends in, so that each sidecar would be the image."""
    from geodet.fetch.stalls import StalledError

    try:
        other_size, _ = version(f"{href}.absent.ovr")
    except StalledError:
        raise StalledError(redact(href)) from None
    except InputError:
        return False
    return other_size == version(href)[0]


def download(href: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as sink:
        if in_bucket(href):
            shutil.copyfileobj(RemoteFile(href, version(href)[0] or 0), sink, _DOWNLOAD_BYTES)
        else:
            from geodet.fetch import client

            client.fetch(client.Request(href), sink)


def open_file(href: str, size: int | None = None) -> BinaryIO:
    """A file on a disk or a server, for a reader that seeks. Its `size`, if known, saves a request."""
    if is_remote(href):
        return io.BufferedReader(RemoteFile(href, size or version(href)[0] or 0))
    return Path(href).open("rb")


class RemoteFile(io.RawIOBase):
    """A file for readers that seek. Each read is one request."""

    def __init__(self, href: str, size: int) -> None:
        self._href = href
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        stop = min(self._position + len(buffer), self._size)
        data = read_range(self._href, self._position, stop) if stop > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _peek(href: str) -> "Answer":
    from geodet.fetch import client

    headers = {"Range": "bytes=0-0", "Accept-Encoding": "identity"}
    return client.fetch(client.Request(href, headers=headers, headers_only=True))
