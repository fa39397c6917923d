"""Gives up on files and servers that have stopped answering, so that a run does not wait anew for every tile."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from geodet.errors import InputError
from geodet.fetch import network
from geodet.hrefs import redact

STALLS_PER_FILE = 2
FILES_PER_SERVER = 3
MEMORY_TIMEOUTS = 4
"""Stalls are forgotten this many timeouts after the last, so that a long-lived process tries again."""


class StalledError(InputError):
    """A server sent nothing for a whole timeout."""

    def __init__(self, where: str, cause: str = "", fix: str = "") -> None:
        cause = cause or f"is on a server that stopped answering for {network.timeout_s()} s"
        super().__init__(where, cause, fix or "Run the same command again when it is back")


@dataclass
class _Server:
    last_success: float = float("-inf")
    last_stall: float = float("-inf")
    stalls: dict[str, int] = field(default_factory=dict)
    """For each file."""
    silent_files: int = 0
    """How many files have stalled since the server last sent anything."""


_servers: dict[str, _Server] = {}
_lock = threading.Lock()


@contextmanager
def watching(href: str) -> Iterator[None]:
    """Around one attempt to read `href`. An attempt that fails after a whole timeout counts as a stall."""
    where = redact(href)
    started = time.monotonic()
    with _lock:
        server = _server_of(where, started)
        if server.stalls.get(where, 0) >= STALLS_PER_FILE or server.silent_files >= FILES_PER_SERVER:
            raise StalledError(where)
    try:
        yield
    except InputError as error:
        if not isinstance(error, StalledError) and time.monotonic() - started < network.timeout_s():
            raise
        _count_stall(server, where, started)
        raise StalledError(where) from None
    with _lock:
        server.last_success = time.monotonic()
        server.silent_files = 0


def _server_of(where: str, now: float) -> _Server:
    host = where.split("/")[2]
    server = _servers.setdefault(host, _Server())
    if now - server.last_stall > MEMORY_TIMEOUTS * network.timeout_s():
        server.stalls.clear()
        server.silent_files = 0
    return server


def _count_stall(server: _Server, where: str, started: float) -> None:
    with _lock:
        sent_nothing_meanwhile = server.last_success < started
        if sent_nothing_meanwhile and where not in server.stalls:
            server.silent_files += 1
        timeouts = int((time.monotonic() - started) / network.timeout_s())  # GDAL tries twice by itself.
        server.stalls[where] = server.stalls.get(where, 0) + max(timeouts, 1)
        server.last_stall = time.monotonic()
