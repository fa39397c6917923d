"""A collection at one moment, and the figures that follow from it. Each is worked out once."""

import threading
from dataclasses import dataclass, field
from functools import cached_property

from geodet.classes import NOT_ASSESSED
from geodet.event.estimates import Estimate, Validation
from geodet.event.event import Event
from geodet.event.lessons import read_lessons
from geodet.event.queues import QUEUES, Queues
from geodet.event.reviews import possible_answers
from geodet.index.ground import Ground
from geodet.service.review.documents import Accuracy, Interval, Legend, Lesson, Progress, Status, ZoneEstimates


@dataclass(frozen=True, eq=False)
class Snapshot:
    event: Event
    samples_stamp: str
    ground: Ground
    _working: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def queues(self) -> Queues:
        return Queues(self.event, self.ground.buildings["ground_level"])

    def status(self) -> Status:
        with self._working:  # Every reviewer asks after every answer.
            return self._status

    def zone_estimates(self) -> ZoneEstimates:
        with self._working:
            return self._zone_estimates

    @cached_property
    def _validation(self) -> Validation:
        return Validation(self.event)

    @cached_property
    def _status(self) -> Status:
        event = self.event
        classes = event.classes
        estimate = self._validation.estimate()
        accuracy = self._validation.accuracy()
        assessed = sum(count for name, count in event.counts.items() if name != NOT_ASSESSED)
        return Status(
            collection=event.name,
            classes=[
                Legend(name=name, colour=classes.colours[name], damage=classes.meaning(name).damage)
                for name in event.grades
            ],
            answers=possible_answers(event.grades),
            counts=event.counts,
            estimates=_intervals(estimate) if estimate else None,
            sentence=estimate.sentence if estimate else None,
            sampled=estimate.sampled if estimate else 0,
            unvalidated=estimate.unvalidated if estimate else assessed,
            accuracy={name: Accuracy.model_validate(each) for name, each in accuracy.items()} if accuracy else None,
            reviewed=event.reviews["stands_as"].nunique(),
            queues={name: Progress.model_validate(self.queues.progress(name)) for name in QUEUES},
            lessons=[Lesson.model_validate(lesson) for lesson in read_lessons(event.folder).values()],
            problems=[f"{name}: {cause}" for name, cause in event.problems.items()],
        )

    @cached_property
    def _zone_estimates(self) -> ZoneEstimates:
        by_zone = self._validation.by_group(self.event.buildings.columns(["zone"])["zone"])
        return ZoneEstimates(zones={zone: _intervals(estimate) for zone, estimate in by_zone.items()})


def _intervals(estimate: Estimate) -> dict[str, Interval]:
    return {name: Interval.model_validate(interval) for name, interval in estimate.totals.items()}
