"""Gets the results of any stage in order: from the kept work if they are there, and otherwise from the workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from distributed import KilledWorker

from geodet.errors import InputError
from geodet.hrefs import redact_text
from geodet.pipeline.cluster import Cluster
from geodet.pipeline.kept import KeptWork
from geodet.pipeline.task import Outcome, Work, do_all

# Dask spends some milliseconds on a task, so small pieces of work travel together until they make this many pixels.
BUNDLE_PIXELS = 3 << 20


class Dispatcher:
    def __init__(self, cluster: Cluster, kept: KeptWork) -> None:
        self.cluster = cluster
        self.kept = kept
        self.seconds = Counter[str]()
        """What the workers spent their time on."""

    def start(
        self, works: Sequence[Work], arrived: Callable[[int], None] | None = None, urgent: bool = False
    ) -> Iterator[list[Outcome]]:
        """Set the workers going at once, and give the outcomes of each piece of work in turn.

        `arrived` is told how many more outcomes have come from the workers.
        """
        lacking = [self._lacking(work) for work in works]
        fresh = self._send(
            [work.only(keys) for work, keys in zip(works, lacking, strict=True) if keys], urgent, arrived
        )

        def outcomes() -> Iterator[list[Outcome]]:
            for work, keys in zip(works, lacking, strict=True):
                self.cluster.check()
                found = next(fresh) if keys else {}
                found |= self.kept.load(work.scene, [key for key in work.keys if key not in found])
                if lost := [key for key in work.keys if key not in found]:  # Damaged, or deleted meanwhile.
                    found |= next(self._send([work.only(lost)], urgent=True))
                yield [found[key] for key in work.keys]

        return outcomes()

    def _lacking(self, work: Work) -> list[str]:
        kept = self.kept.keys(work.scene)
        return [key for key in work.keys if key not in kept]

    def _send(
        self, works: Sequence[Work], urgent: bool, arrived: Callable[[int], None] | None = None
    ) -> Iterator[dict[str, Outcome]]:
        bundles = _bundles(works)
        replies = self.cluster.map((partial(do_all, bundle) for bundle in bundles), urgent)
        return self._receive(zip(bundles, replies, strict=True), arrived)

    def _receive(
        self, replies: Iterable[tuple[list[Work], Any]], arrived: Callable[[int], None] | None
    ) -> Iterator[dict[str, Outcome]]:
        for bundle, reply in replies:
            if isinstance(reply, Exception):
                outcomes = [_lost(work, reply) for work in bundle]
            else:
                outcomes, seconds = reply
                self.seconds.update(seconds)
            made = [dict(zip(work.keys, each, strict=True)) for work, each in zip(bundle, outcomes, strict=True)]
            for work, results in zip(bundle, made, strict=True):
                # What failed is left out, so that the next attempt tries it again.
                sound = {key: outcome for key, outcome in results.items() if not isinstance(outcome, InputError)}
                self.kept.save(work.scene, sound)
            if arrived:
                arrived(sum(map(len, made)))
            yield from made


def _bundles(works: Iterable[Work]) -> list[list[Work]]:
    bundles: list[list[Work]] = []
    room = 0
    for work in works:
        if not bundles or work.pixels > room:
            bundles.append([])
            room = BUNDLE_PIXELS
        bundles[-1].append(work)
        room -= work.pixels
    return bundles


def _lost(work: Work, error: Exception) -> list[Outcome]:
    cause = redact_text(f"{type(error).__name__}: {error}")
    if isinstance(error, KilledWorker):
        cause = "its worker kept dying"
    fault = InputError(work.scene.location, f"cannot be processed ({cause})", "Check the file, and the workers' memory")
    return [fault] * len(work.keys)
