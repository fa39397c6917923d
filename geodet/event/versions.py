"""Keeps a document in a collection's folder as numbered versions, none of which changes once it is written."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from geodet.disk import write_whole
from geodet.errors import InputError, writing

Document = TypeVar("Document", bound=BaseModel)


@dataclass(frozen=True)
class Versions(Generic[Document]):
    folder: Path
    kind: type[Document]

    def paths(self) -> list[Path]:
        """The newest first."""
        numbered = [path for path in self.folder.glob("*.json") if path.stem.isdecimal()]
        return sorted(numbered, key=lambda path: int(path.stem), reverse=True)

    def newest_first(self) -> Iterator[Document]:
        for path in self.paths():
            try:
                yield self.kind.model_validate_json(path.read_bytes())
            except ValidationError as error:
                if any(fault["loc"] == ("format_version",) for fault in error.errors()):
                    raise InputError(path, "has a later format", "Open it with the geodet that wrote it") from None
                raise InputError(path, "is damaged", "Copy it again, or delete it") from None

    def stamp(self) -> str:
        """Changes with every new version."""
        newest = self.paths()[:1]
        return "".join(f"{path.stem}:{path.stat().st_mtime_ns}" for path in newest)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this from reading the newest version until the next has been added."""
        with writing(self.folder):
            self.folder.mkdir(exist_ok=True)
            with FileLock(self.folder / ".lock"):
                yield

    def add(self, document: Document) -> None:
        number = max((int(path.stem) for path in self.paths()), default=0) + 1
        write_whole(self.folder / f"{number:04}.json", document.model_dump_json().encode())
