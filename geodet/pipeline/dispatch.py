"""Gets the results of any stage in order: from the checkpoint if they are there, and otherwise from the workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from distributed import KilledWorker

from geodet.errors import InputError
from geodet.hrefs import redact_text
from geodet.pipeline.checkpoint import Checkpoint
from geodet.pipeline.cluster import Cluster
from geodet.pipeline.task import Outcome, Work, do_all

# Dask spends some milliseconds on a task, so small pieces of work travel together until they make this many pixels.
BUNDLE_PIXELS = 3 << 20


class Dispatcher:
    def __init__(self, cluster: Cluster, checkpoint: Checkpoint) -> None:
        self.cluster = cluster
        self.checkpoint = checkpoint
        self.seconds = Counter[str]()
        """What the workers spent their time on."""

    def start(
        self, works: Sequence[Work], arrived: Callable[[int], None] | None = None, urgent: bool = False
    ) -> Iterator[list[Outcome]]:
        """Set the workers going at once, and give the outcomes of each piece of work in turn.

        `arrived` is told how many more outcomes have come from the workers.
        """
        lacking = [[key for key in work.keys if key not in self.checkpoint] for work in works]
        bundles = _bundles([work.only(keys) for work, keys in zip(works, lacking, strict=True) if keys])
        replies = self.cluster.map((partial(do_all, bundle) for bundle in bundles), urgent)
        fresh = self._receive(zip(bundles, replies, strict=True), arrived)

        def outcomes() -> Iterator[list[Outcome]]:
            for work, keys in zip(works, lacking, strict=True):
                self.cluster.check()
                made = next(fresh) if keys else {}
                yield [made[key] if key in made else self.checkpoint.load(key) for key in work.keys]

        return outcomes()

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
            # What failed is left out, so that the next attempt tries it again.
            self.checkpoint.save(
                {key: outcome for each in made for key, outcome in each.items() if not isinstance(outcome, InputError)}
            )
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
