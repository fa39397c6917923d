"""The front of one queue. An answer only takes its building out, so the collection is not read again for each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely

from geodet.event.following import SIDES
from geodet.event.log import Log
from geodet.service.review.documents import Queue
from geodet.service.review.places import Place
from geodet.service.review.snapshot import Snapshot
from geodet.service.review.subjects import Subject, read_subjects

READ_AHEAD = 24
"""Buildings that are read from the runs' files at a time."""


class Lineup:
    def __init__(self, snapshot: Snapshot, queue: Queue, length: int) -> None:
        self.snapshot = snapshot
        self._queue = queue
        waiting = snapshot.queues.waiting(queue, length)
        self._is_whole_queue = len(waiting) < length
        self._reasons = {each.building_id: each.why for each in waiting}
        self._subjects: dict[str, Subject] = {}

    def waiting(self, log: Log, wanted: int) -> list[str] | None:
        """Those that have had no answer since. None if an undo may have changed the order, or too few are left."""
        records = log.since(self.snapshot.event.log.mark)
        if records is None:
            return None
        reviews = {record.id: record.building_id for record in records if record.kind == "review"}
        for undo in (record for record in records if record.kind == "undo"):
            if reviews.pop(undo.review, None) is None:
                return None
        answered = set(reviews.values())
        waiting = [building_id for building_id in self._reasons if building_id not in answered]
        # An answer can also put a building in a queue, so only the collection can say that it is empty.
        if records and not waiting:
            return None
        return waiting if self._is_whole_queue or len(waiting) >= wanted else None

    def subjects(self, building_ids: Sequence[str]) -> list[Subject]:
        if missing := [building_id for building_id in building_ids if building_id not in self._subjects]:
            order = list(self._reasons)
            following = order[order.index(missing[0]) :][:READ_AHEAD]
            reasons = {building_id: self._reasons[building_id] for building_id in (*missing, *following)}
            self._subjects |= read_subjects(self.snapshot, reasons, self._queue)
        return [self._subjects[building_id] for building_id in building_ids if building_id in self._subjects]

    @cached_property
    def places(self) -> dict[str, Place]:
        """In the queue's order."""
        table = self.snapshot.event.find(self._reasons).columns(["building_id", *SIDES]).dropna()
        boxes = shapely.box(*np.array(table[SIDES], float).T)
        by_id = dict(zip(table["building_id"], map(Place.of, boxes), strict=True))
        return {building_id: by_id[building_id] for building_id in self._reasons if building_id in by_id}
