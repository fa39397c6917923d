"""What is to be sent of a collection: files whose content is fixed when they are chosen."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from geodet.errors import InputError
from geodet.publish.stac import Json, checksum, multihash

CHUNK_BYTES = 8 << 20
"""Also a part of an upload to S3, which must have 5 MB."""


class ChangedError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "keeps changing while it is read", "Let what is writing it finish, and publish again")


@dataclass(frozen=True)
class Content:
    checksum: str
    size: int
    held: bytes = field(default=b"", repr=False)
    path: Path | None = None

    @classmethod
    def of_bytes(cls, content: bytes) -> Self:
        return cls(multihash(hashlib.sha256(content).hexdigest()), len(content), content)

    @classmethod
    def of_json(cls, document: Json) -> Self:
        return cls.of_bytes(json.dumps(document, indent=1).encode())

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(checksum(path), path.stat().st_size, path=path)

    def chunks(self) -> Iterator[bytes]:
        """Raises before it ends if the file is no longer what it was, so that no copy of it is completed."""
        if self.path is None:
            yield from (self.held[start : start + CHUNK_BYTES] for start in range(0, self.size, CHUNK_BYTES))
            return
        read = hashlib.sha256()
        try:
            with self.path.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    read.update(chunk)
                    yield chunk
        except FileNotFoundError:
            raise ChangedError(self.path) from None
        if multihash(read.hexdigest()) != self.checksum:
            raise ChangedError(self.path)


Files = Mapping[str, Content]
"""By their names in the collection's folder, in the order in which they are to be written."""


@dataclass(frozen=True)
class Parcel:
    """An Item and its assets, which a reader must meet together or not at all."""

    item: Json
    files: Files
    """The Item's own file is the last."""

    @property
    def item_name(self) -> str:
        return next(reversed(list(self.files)))


@dataclass(frozen=True)
class Offer:
    """All that a collection's copy is to hold. With nothing in it, the copy is withdrawn."""

    run_ids: frozenset[str] = frozenset()
    """The runs that the collection has, whether or not they are sent."""
    parcels: list[Parcel] = field(default_factory=list)
    records: Files = field(default_factory=dict)
    """Samples, lessons and reviews."""
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> Files:
        return {name: content for parcel in self.parcels for name, content in parcel.files.items()} | {**self.records}
