"""Non-maximum suppression. Needs only numpy, so that the runtimes can use it on a bare GPU machine."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.boxes.pairs import Index, Pairs

Same = Callable[[Integers, Integers], NDArray[np.bool_]]
"""Whether each pair of boxes, given by number, shows one object."""

# With more neighbours per box than this, it is cheaper to let the better boxes thin out the rest first.
CROWDED = 24


def winners(xyxy: Floats, same: Same) -> Integers:
    """For boxes ranked best first, the best surviving box that is the `same` as each. A survivor names itself."""
    winner = np.arange(len(xyxy))

    def matches(boxes: Integers, pairs: Pairs) -> Pairs:
        for a, b in pairs:
            better = boxes[a]
            worse = boxes[b]
            match = same(better, worse)
            yield better[match], worse[match]

    def settle(boxes: Integers) -> Integers:
        """Fill in `winner` among `boxes`, and return the survivors."""
        if len(boxes) < 2:
            return boxes
        index = Index(xyxy.take(boxes, 0))
        if index.crowding() <= CROWDED:
            _eliminate(winner, matches(boxes, index.pairs()))
            return boxes[winner[boxes] == boxes]
        best, rest = np.split(boxes, [len(boxes) // 4])
        best = settle(best)
        both = np.concatenate([best, rest])
        for better, worse in matches(both, Index(xyxy.take(both, 0)).pairs_across(len(best))):
            np.minimum.at(winner, worse, better)
        return np.concatenate([best, settle(rest[winner[rest] == rest])])

    settle(winner.copy())
    return winner


def _eliminate(winner: Integers, matches: Pairs) -> None:
    """Let each box that survives beat the worse boxes that it matches."""
    better, worse = map(np.concatenate, zip(*matches, strict=True))
    matched = np.zeros(len(winner), bool)
    matched[worse] = True
    # A box that matches nothing better survives for certain, which settles most pairs at once.
    beaten = np.zeros(len(winner), bool)
    beaten[worse[~matched[better]]] = True
    open_ = np.flatnonzero(matched[better] & ~beaten[better] & ~beaten[worse])
    open_ = open_[np.argsort(better[open_])]
    for a, b in zip(better[open_].tolist(), worse[open_].tolist(), strict=True):
        if not beaten[a]:
            beaten[b] = True
    wins = ~beaten[better]
    np.minimum.at(winner, worse[wins], better[wins])
