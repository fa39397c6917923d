"""A spatial index in plain numpy that lists the pairs of boxes that overlap.

The plane is cut into horizontal strips, laid end to end along one line. Sorted along that line, the boxes that start
within a given box are one slice, found by binary search.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from geodet.boxes import Floats, Integers

Pairs = Iterator[tuple[Integers, Integers]]

# Pairs come in batches of about this many, which bounds memory and stays in the CPU's cache.
BATCH = 1 << 16
# In mean box heights. Taller strips hold more boxes that miss each other; lower ones hold more copies of each box.
STRIP_HEIGHT = 2


class Index:
    def __init__(self, xyxy: Floats) -> None:
        left, top, right, bottom = xyxy.T.astype(np.float64, order="C")
        height = STRIP_HEIGHT * (bottom - top).mean() or 1
        first = (top // height).astype(np.int64)
        last = (bottom // height).astype(np.int64)
        box, strip = _expand(first, last + 1)
        offset = strip * (right.max() - left.min() + 1)
        start = left[box] + offset
        order = np.argsort(start)
        self.box = box[order]
        self.start = start[order]
        self.end = (right[box] + offset)[order]
        self.is_top = (strip == first[box])[order]
        self.stop = np.searchsorted(self.start, self.end, "right")

    def crowding(self) -> float:
        """About how many others each box is paired with."""
        return float(self.stop.mean() - len(self.stop) / 2)

    def pairs(self) -> Pairs:
        """Every overlapping pair once, with some near misses."""
        entries = np.arange(len(self.box))
        return self._slices(entries, entries, entries + 1, self.stop)

    def pairs_across(self, split: int) -> Pairs:
        """The same, but only for pairs of one box before `split` and one from `split` on."""
        sides = np.flatnonzero(self.box < split), np.flatnonzero(self.box >= split)
        for ours, theirs in sides, sides[::-1]:
            yield from self._slices(
                ours, theirs, np.searchsorted(theirs, ours), np.searchsorted(theirs, self.stop[ours])
            )

    def _slices(self, ours: Integers, theirs: Integers, start: Integers, stop: Integers) -> Pairs:
        """Pair each of `ours` with its slice of `theirs`, the lower box number first."""
        total = np.cumsum(stop - start)
        for low, high in pairwise([0, *np.flatnonzero(np.diff(total // BATCH)) + 1, len(ours)]):
            row, column = _expand(start[low:high], stop[low:high])
            a = ours[low + row]
            b = theirs[column]
            # Two boxes may share several strips: count them in the first.
            first = np.flatnonzero(self.is_top[a] | self.is_top[b])
            a = self.box[a[first]]
            b = self.box[b[first]]
            yield np.minimum(a, b), np.maximum(a, b)


def _expand(start: Integers, stop: Integers) -> tuple[Integers, Integers]:
    """Every (row, value) with `start[row] <= value < stop[row]`."""
    count = stop - start
    row = np.repeat(np.arange(len(count)), count)
    return row, np.arange(len(row)) + (stop - np.cumsum(count))[row]
