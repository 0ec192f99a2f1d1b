"""The frames that wait between the thread that receives them and the one that works on them."""

import collections
import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

_LATE = 1.0
"""A live frame that has waited this many seconds past its turn is skipped, if a newer one is there."""
_CATCHING_UP = 0.1
"""The share of the time by which turns move forward, until the wait at the start has been made up."""


class _Entry[T](NamedTuple):
    item: T
    seconds: float
    arrival: float


class Backlog[T]:
    """A queue of bounded length. A frame's turn comes when a player would show it, so a burst is not late."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.skipped = 0
        self.is_closed = False
        self._entries: collections.deque[_Entry[T]] = collections.deque()
        self._change, self._clock, self._skips = threading.Condition(), clock, False
        # When the turn of time 0 was, and the earliest that it could be with no frame's turn before its arrival.
        self._zero, self._earliest, self._last_taken = math.inf, -math.inf, math.inf

    def _skip_late(self) -> None:
        while self._skips and len(self._entries) > 1:
            _, seconds, arrival = self._entries[0]
            if self._clock() < max(self._zero + seconds, arrival) + _LATE:
                return
            self._entries.popleft()
            self.skipped += 1

    def put(self, item: T, seconds: float, room: int, is_live: bool) -> None:
        """Add the frame of this time. It waits while `room` frames do, none of which can be skipped."""
        with self._change:
            self._skips = is_live
            while len(self._entries) >= room and not self.is_closed:
                self._change.wait(0.02)
                self._skip_late()
            self._entries.append(_Entry(item, seconds, self._clock()))
            self._earliest = max(self._earliest, self._clock() - seconds)
            self._change.notify_all()

    def get(self, timeout: float) -> T | None:
        """The next frame, or None if none came in time."""
        with self._change:
            had_to_wait = not self._entries
            self._change.wait_for(lambda: self._entries or self.is_closed, timeout)
            self._skip_late()
            if not self._entries:
                return None
            (item, seconds, _), now = self._entries.popleft(), self._clock()
            if had_to_wait or self._zero == math.inf:
                self._zero = now - seconds
            elif self._zero > self._earliest:
                self._zero -= _CATCHING_UP * (now - self._last_taken)
            self._last_taken = now
            self._change.notify_all()
            return item

    def close(self) -> None:
        """No more frames will come, or none are wanted."""
        with self._change:
            self.is_closed = True
            self._change.notify_all()
