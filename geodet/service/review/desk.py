"""What one server keeps of a collection that is being reviewed, so that no answer has it read again."""

import threading
from collections.abc import Hashable
from pathlib import Path

from cachetools import LRUCache, TTLCache, cached

from geodet.errors import NotFoundError
from geodet.event.event import Event
from geodet.event.log import read_log
from geodet.event.samples import samples_stamp
from geodet.event.stamps import Stamp, stamp
from geodet.index.buildings import layer
from geodet.index.ground import Ground, ground
from geodet.index.live import Index
from geodet.service.review.documents import HandRequest, Queue
from geodet.service.review.holds import Holds
from geodet.service.review.lineup import Lineup
from geodet.service.review.places import Place
from geodet.service.review.snapshot import Snapshot
from geodet.service.review.subjects import Subject, read_subjects

KEPT_DESKS = 4
LINEUP_LENGTH = 300
"""Beyond the buildings that are asked for. A lineup is made anew after this many answers."""
UPCOMING = 120
"""Buildings whose pictures are worth cutting early, where that costs nothing more."""
SHOWN_SECONDS = 300
MOST_SHOWN = 2000


class Desk:
    def __init__(self, index: Index, out: Path, collection: str) -> None:
        self.folder = out / collection
        self._index = index
        self._holds = Holds()
        self._snapshot: Snapshot | None = None
        self._lineups: dict[Queue, Lineup] = {}
        self._upcoming: tuple[Lineup, list[str]] | None = None
        self._shown = TTLCache[str, Subject](MOST_SHOWN, SHOWN_SECONDS)
        # Three locks, so that a hand does not wait for the figures, nor an answer for either.
        self._refreshing = threading.Lock()
        self._dealing = threading.Lock()
        self._showing = threading.Lock()

    def now(self) -> Snapshot:
        with self._refreshing:
            old = self._snapshot
            samples = samples_stamp(self.folder)
            surveyed = self._ground()
            event = old.event.refreshed() if old else Event.open(self.folder.parent, self.folder.name)
            if old and event is old.event and samples == old.samples_stamp and surveyed is old.ground:
                return old
            self._snapshot = Snapshot(event, samples, surveyed)
            return self._snapshot

    def deal(self, queue: Queue, request: HandRequest) -> list[Subject]:
        """The earliest buildings that nobody else holds, since a sample counts only up to its first unanswered one."""
        if not request.count:
            self._holds.take(request.session, [], 0)
            return []
        with self._dealing:
            lineup, waiting = self._lined_up(queue, request.count + len(request.skip) + len(self._holds))
            skipped = set(request.skip)
            waiting = [building_id for building_id in waiting if building_id not in skipped]
            taken = self._holds.take(request.session, waiting, request.count)
            subjects = lineup.subjects(waiting[: request.count] if request.share else taken)
            self._upcoming = (lineup, waiting[:UPCOMING])
        self._remember(subjects)
        return subjects

    def find(self, building_id: str) -> Subject:
        """As it stands now."""
        subject = read_subjects(self.now(), {building_id: None}).get(building_id)
        if subject is None:
            cause = f"is not a building of {self.folder.name} with an outline"
            raise NotFoundError(building_id, cause, "A later picture may have replaced it")
        self._remember([subject])
        return subject

    def shown(self, building_id: str) -> Subject | None:
        """As it was last sent to a reviewer."""
        with self._showing:
            return self._shown.get(building_id)

    def upcoming(self) -> list[Place]:
        if self._upcoming is None:
            return []
        lineup, waiting = self._upcoming
        return [lineup.places[building_id] for building_id in waiting if building_id in lineup.places]

    def _remember(self, subjects: list[Subject]) -> None:
        with self._showing:
            self._shown.update({subject.building.building_id: subject for subject in subjects})

    def _lined_up(self, queue: Queue, wanted: int) -> tuple[Lineup, list[str]]:
        lineup = self._lineups.get(queue)
        if lineup and self._differs_only_in_reviews(lineup.snapshot):
            waiting = lineup.waiting(read_log(self.folder), wanted)
            if waiting is not None:
                return lineup, waiting
        snapshot = self.now()
        lineup = self._lineups[queue] = Lineup(snapshot, queue, wanted + LINEUP_LENGTH)
        return lineup, lineup.waiting(snapshot.event.log, 0) or []

    def _differs_only_in_reviews(self, snapshot: Snapshot) -> bool:
        then = _but_reviews(snapshot.event.stamp, snapshot.samples_stamp)
        now = _but_reviews(stamp(self.folder.parent, self.folder.name), samples_stamp(self.folder))
        return then == now and snapshot.ground is self._ground()

    def _ground(self) -> Ground:
        with self._index.reading() as connection:
            return ground(connection, self.folder.parent, self.folder.name)


def _but_reviews(event: Stamp, samples: str) -> Hashable:
    return event.runs, event.lessons, samples


@cached(LRUCache(KEPT_DESKS), condition=threading.Condition())
def desk_of(index: Index, out: Path, collection: str) -> Desk:
    with index.reading() as connection:
        layer(connection, collection)  # Only a name that the index knows may become a path.
    return Desk(index, out, collection)
