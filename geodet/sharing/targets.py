"""The places that a copy can be in: a folder, or a prefix in a bucket. A name in either has `/` between its parts."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from geodet.disk import flush
from geodet.fetch import buckets, files
from geodet.fetch.client import MissingError
from geodet.publish.formats import MEDIA_TYPES
from geodet.publish.stac import checksum
from geodet.publish.tree import explained_writes
from geodet.sharing.parcels import Content, Files

Stamps = dict[str, str]
"""For each file, a text that changes when it is written."""
_DRAFTS = ".sending-"
_UPLOADS_AT_ONCE = 8
_MEDIA_TYPES = MEDIA_TYPES | {".json": "application/json", ".jsonl": "application/x-ndjson"}


class Target(Protocol):
    def href(self, name: str = "") -> str: ...

    def inside(self, folder: str) -> "Target": ...

    def folders(self) -> list[str]:
        """Those directly in it."""

    def stamps(self) -> Stamps:
        """Of every file in it, however deep."""

    def read(self, name: str) -> bytes | None: ...

    def checksum(self, name: str) -> str: ...

    def write(self, sent: Files, after_deleting: tuple[str, ...] = ()) -> Stamps:
        """Each file appears whole, and the last after all the others."""

    def delete(self, name: str) -> None: ...

    def tidy(self) -> None:
        """Remove what an interrupted `write` left."""

    def may_keep_deleted(self) -> bool: ...


@dataclass(frozen=True)
class Folder:
    path: Path

    def href(self, name: str = "") -> str:
        return str(self.path / name)

    def inside(self, folder: str) -> "Folder":
        return Folder(self.path / folder)

    def folders(self) -> list[str]:
        with explained_writes(self.path):
            return sorted(path.name for path in self.path.iterdir() if path.is_dir()) if self.path.exists() else []

    def stamps(self) -> Stamps:
        with explained_writes(self.path):
            names = [path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file()]
            return {name: self._stamp(name) for name in names if not name.startswith(_DRAFTS)}

    def read(self, name: str) -> bytes | None:
        with explained_writes(self.path), suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return None

    def checksum(self, name: str) -> str:
        with explained_writes(self.path):
            return checksum(self.path / name)

    def write(self, sent: Files, after_deleting: tuple[str, ...] = ()) -> Stamps:
        """All is copied out of sight first. A new run's folder then appears by one rename."""
        with self._drafts() as drafts:
            for name, content in sent.items():
                _copy(content, drafts / name)
            for name in after_deleting:
                (self.path / name).unlink(missing_ok=True)
            for new in [path for path in drafts.iterdir() if path.is_dir() and not (self.path / path.name).exists()]:
                new.rename(self.path / new.name)
            for name in [name for name in sent if (drafts / name).exists()]:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (drafts / name).replace(self.path / name)
            return {name: self._stamp(name) for name in sent}

    def delete(self, name: str) -> None:
        """The folders that this empties go too."""
        with explained_writes(self.path):
            (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in PurePosixPath(name).parents:
                (self.path / folder).rmdir()

    def tidy(self) -> None:
        for drafts in self.path.glob(f"{_DRAFTS}*"):
            with explained_writes(self.path):
                shutil.rmtree(drafts)

    def may_keep_deleted(self) -> bool:
        return False

    @contextmanager
    def _drafts(self) -> Iterator[Path]:
        with explained_writes(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=_DRAFTS, dir=self.path) as drafts:
                yield Path(drafts)

    def _stamp(self, name: str) -> str:
        status = os.lstat(self.path / name)
        return f"{status.st_size}:{status.st_mtime_ns}"


def _copy(content: Content, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(content.chunks())
    flush(path)


@dataclass(frozen=True)
class Prefix:
    url: str
    """With no `/` at its end."""

    def href(self, name: str = "") -> str:
        return f"{self.url}/{name}"

    def inside(self, folder: str) -> "Prefix":
        return Prefix(self.href(folder))

    def folders(self) -> list[str]:
        return buckets.folders_in(self.url)

    def stamps(self) -> Stamps:
        return {href.removeprefix(self.href()): etag for href, etag in buckets.etags_below(self.url).items()}

    def read(self, name: str) -> bytes | None:
        with suppress(MissingError):
            return buckets.read(self.href(name))
        return None

    def checksum(self, name: str) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "copy")
            files.download(self.href(name), path)
            return checksum(path)

    def write(self, sent: Files, after_deleting: tuple[str, ...] = ()) -> Stamps:
        def upload(name: str) -> str:
            media_type = _MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")
            return buckets.write(self.href(name), sent[name].chunks(), media_type)

        for name in after_deleting:
            self.delete(name)
        *others, last = sent
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            stamps = dict(zip(others, pool.map(upload, others), strict=True))
        return stamps | {last: upload(last)}

    def delete(self, name: str) -> None:
        buckets.delete(self.href(name))

    def tidy(self) -> None:
        """An upload that was not completed is no object."""

    def may_keep_deleted(self) -> bool:
        return buckets.may_keep_versions(self.url)
