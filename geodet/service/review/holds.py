"""Keeps two reviewers from being handed the same buildings."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

HOLD_SECONDS = 90
"""A page renews its hold every few seconds while it is in view."""


@dataclass(frozen=True)
class _Hold:
    building_ids: Sequence[str]
    until: float


class Holds:
    """They live in one server's memory. Where that fails, a building is only reviewed twice."""

    def __init__(self) -> None:
        self._by_session: dict[str, _Hold] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        with self._lock:
            return sum(len(hold.building_ids) for hold in self._by_session.values())

    def take(self, session: str | None, waiting: Sequence[str], count: int) -> list[str]:
        """The first of those `waiting` that no other session holds. They replace what this one held."""
        now = time.monotonic()
        with self._lock:
            others = {name: hold for name, hold in self._by_session.items() if name != session and hold.until > now}
            held = {building_id for hold in others.values() for building_id in hold.building_ids}
            taken = [building_id for building_id in waiting if building_id not in held][:count]
            self._by_session = others
            if session and taken:
                self._by_session[session] = _Hold(taken, now + HOLD_SECONDS)
        return taken
