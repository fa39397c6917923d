"""Brings one collection's copy into line with an offer, in an order in which no reader meets half a run.

1. The ledger names all that is about to be sent, so that after an interruption it is known to be geodet's.
2. New runs are written, each with its Item last; then the samples, lessons and reviews.
3. The Collection links them, and stops linking the runs that are to be replaced or removed.
4. Each run that is replaced loses its Item, gains its new files and then its new Item, and is linked again.
5. Each run that is removed loses its Item, and then its other files.
6. The ledger is left with what is there.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from geodet.errors import OutputError
from geodet.publish.damage import DAMAGE
from geodet.publish.folder import ITEM
from geodet.publish.linked import LEDGER
from geodet.publish.stac import COLLECTION, Json
from geodet.sharing import documents
from geodet.sharing.ledger import Entry, Holdings, Ledger
from geodet.sharing.parcels import Files, Offer, Parcel
from geodet.sharing.targets import Stamps, Target


@dataclass
class Tally:
    """What was done. It counts neither the catalog, the Collections nor the ledgers."""

    sent: int = 0
    sent_bytes: int = 0
    unchanged: int = 0
    removed: int = 0
    notes: list[str] = field(default_factory=list)


class Transfer:
    """Making one only reads, and refuses what could not be done without a loss."""

    def __init__(self, source: Path, origin: str, offer: Offer, target: Target) -> None:
        self._source = source
        self._origin = origin
        self._offer = offer
        self._target = target
        self._home = target.inside(source.name)
        self._wanted = offer.files
        self._held = Holdings.of(self._home, set(self._wanted))
        self._collection = documents.read_document(self._home, COLLECTION)
        self._arrived: Stamps = {}
        self._check_origin()
        self._to_send = {name: content for name, content in self._wanted.items() if self._needs_sending(name)}
        self._to_remove = [name for name in self._held.stamps if self._held.is_ours(name) and name not in self._wanted]

    @property
    def left_behind(self) -> list[str]:
        """The files there that are no part of the offer, and not geodet's to delete."""
        ours = {*self._wanted, *self._to_remove, LEDGER, COLLECTION}
        return [self._home.href(name) for name in sorted(self._held.stamps) if name not in ours]

    def make(self, tally: Tally, progress: Callable[[str, int, int], None]) -> None:
        def send(files: Files, after_deleting: tuple[str, ...] = ()) -> None:
            progress(f"Sending {self._source.name}", len(self._arrived), len(self._to_send))
            self._arrived |= self._home.write(files, after_deleting)
            tally.sent += len(files)
            tally.sent_bytes += sum(content.size for content in files.values())

        changed = [parcel for parcel in self._offer.parcels if not self._to_send.keys().isdisjoint(parcel.files)]
        linked = set(documents.linked_items(self._collection))
        replaced = [each for each in changed if each.item_name in self._held.stamps or each.item_name in linked]
        replaced_names = {parcel.item_name for parcel in replaced}
        self._home.tidy()
        if self._to_send:
            self._announced().write(self._home)

        for parcel in changed:
            if parcel.item_name not in replaced_names:
                send(self._lacking(parcel))
        for name in self._offer.records:
            if name in self._to_send:
                send({name: self._to_send[name]})

        collection = self._new_collection()
        self._link(collection and documents.without_items(collection, replaced_names))
        for parcel in replaced:
            send(self._lacking(parcel), after_deleting=(parcel.item_name,))
        if replaced:
            self._link(collection)

        # An Item goes before its assets, and a sample before its pools.
        for name in sorted(self._to_remove, key=lambda name: (name not in linked, not name.endswith(".json"), name)):
            self._home.delete(name)
            tally.removed += 1
        self._close_ledger()
        tally.unchanged += len(self._wanted) - len(self._arrived)
        tally.notes += self._notes()

    def _check_origin(self) -> None:
        """Another catalog's collection of the same name would lose its runs."""
        ledger = self._held.ledger
        there = {run_id for run_id in ledger.run_ids if f"{run_id}/{ITEM}" in self._held.stamps}
        if ledger.origin != self._origin and (others := sorted(there - self._offer.run_ids)):
            cause = f"was published from another folder, and has runs that this one lacks, such as {others[0]}"
            raise OutputError(self._home.href(), cause, "Publish to another place, or delete those runs there")

    def _needs_sending(self, name: str) -> bool:
        held = self._held
        checksum = self._wanted[name].checksum
        if name not in held.stamps:
            return True
        if held.checksums[name] == checksum:
            return False
        if held.is_ours(name):
            return True
        if held.was_sent(name, checksum):  # It was edited there, and there is nothing newer to put in its place.
            return False
        cause = "was changed there" if name in held.ledger.files else "was not put there by `geodet publish`"
        raise OutputError(self._home.href(name), f"{cause}, and would be replaced", "Move it away, and publish again")

    def _lacking(self, parcel: Parcel) -> Files:
        """The Item is written again even if it is the same, since it is away while its assets change."""
        return {name: each for name, each in parcel.files.items() if name in self._to_send or name == parcel.item_name}

    def _announced(self) -> Ledger:
        files = dict(self._held.ledger.files)
        for name, content in self._to_send.items():
            old = [self._held.checksums[name]] if self._held.is_ours(name) else []
            files[name] = Entry(checksums=[content.checksum, *old])
        return Ledger(origin=self._origin, files=files)

    def _close_ledger(self) -> None:
        held = self._held
        files = {}
        for name, content in self._wanted.items():
            if name in self._arrived:
                files[name] = Entry(checksums=[content.checksum], stamp=self._arrived[name])
            elif name in held.ledger.files:
                stamp = held.stamps[name] if held.is_ours(name) else None
                files[name] = Entry(checksums=[content.checksum], stamp=stamp)
        ledger = Ledger(origin=self._origin, files=files)
        if not files:
            if LEDGER in held.stamps:
                self._home.delete(LEDGER)
        elif self._to_send or ledger != held.ledger:
            ledger.write(self._home)

    def _new_collection(self) -> Json | None:
        """Items that someone else put there stay linked."""
        items = {parcel.item_name: parcel.item for parcel in self._offer.parcels}
        for name in documents.linked_items(self._collection):
            if name in self._held.stamps and name not in items and name not in self._held.ledger.files:
                with suppress(*DAMAGE):
                    items[name] = json.loads(self._home.read(name) or b"")
        return documents.collection_of(self._source, self._collection, items) if items else None

    def _link(self, collection: Json | None) -> None:
        """The catalog links a Collection only while that is there."""
        if collection:
            documents.write_document(self._home, COLLECTION, collection)
            documents.set_child(self._target, self._source, is_linked=True)
        elif self._held.ledger.files:
            documents.set_child(self._target, self._source, is_linked=False)
            self._home.delete(COLLECTION)

    def _notes(self) -> list[str]:
        held = self._held
        edited = [name for name in sorted(held.checksums) if name in held.ledger.files and not held.is_ours(name)]
        return [f"{self._home.href(name)} was changed there, and is left as it is." for name in edited]
