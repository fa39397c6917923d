"""Opens the database: a SQLite file beside the results, or PostgreSQL by URL."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from geodet.errors import InputError
from geodet.publish.whereabouts import STATE_FOLDER
from geodet.query.sqlite import behave_as_cql

LOCK_WAIT_SECONDS = 3600  # a writer waits its turn while another process indexes a whole event
CONNECT_SECONDS = 10  # a firewall that drops packets would otherwise hold the start for minutes
LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "zfs", "f2fs", "tmpfs", "overlay"),
    *("apfs", "hfs", "ntfs", "ntfs3", "refs", "exfat", "vfat"),
}


def connect(folder: Path, url: str | None, name: str) -> Engine:
    """An engine for `url`, or else for the file `name`.sqlite under `folder`."""
    return _postgres(url) if url else _sqlite(state_folder(folder) / f"{name}.sqlite")


def is_on_local_disk(path: Path) -> bool:
    """False for a file system that is not known to be local, as well as for those that are known not to be."""
    path = path.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not mounts:
        return False
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return innermost.fstype.lower() in LOCAL_FILE_SYSTEMS and "remote" not in innermost.opts.split(",")


def state_folder(folder: Path) -> Path:
    """Where the service keeps its own files. Results on a read-only disk get a temporary folder."""
    try:
        (folder / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder / STATE_FOLDER).close()
    except OSError:
        return Path(_scratch(folder).name)
    return folder / STATE_FOLDER


@cache
def _scratch(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="geodet-")


def _sqlite(path: Path) -> Engine:
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS}, max_overflow=-1)
    # With a write-ahead log, readers never wait for a writer. It needs shared memory, which two machines lack.
    write_ahead = is_on_local_disk(path)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"PRAGMA journal_mode = {'WAL' if write_ahead else 'DELETE'}")
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if write_ahead else 'FULL'}")
        connection.execute("PRAGMA journal_size_limit = 0")  # gives back the space that a large run took in the log
        behave_as_cql(connection)

    return engine


def _postgres(address: str) -> Engine:
    try:
        url = make_url(address)
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise ArgumentError
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
        engine = create_engine(url, pool_pre_ping=True, max_overflow=40)
        engine.connect().close()
    except (ArgumentError, ValueError):
        raise InputError("--database", "is not a PostgreSQL URL", "Write postgresql://USER@HOST/NAME") from None
    except ImportError:
        raise InputError("--database", "needs the PostgreSQL driver", "Install geodet[postgres]") from None
    except DBAPIError as error:
        cause = f"cannot be reached ({str(error.orig).splitlines()[0]})"
        raise InputError("--database", cause, "Check the URL, and that the server is running") from None
    return engine
