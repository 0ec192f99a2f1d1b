"""The time of each stage of a job, and its progress."""

import collections
import contextlib
import time
from collections.abc import Callable, Iterator

Listener = Callable[[str, int, int | None], None]
"""Hears a stage's name, the work done and the total, if that is known."""


class Monitor:
    """Times stages. A stage inside another is not counted twice."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)
        self._listener = listener or (lambda *_: None)
        self._open: list[str] = []

    @contextlib.contextmanager
    def stage(self, name: str, total: int | None = None, done: int = 0) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes the amount of work done so far."""
        start = time.perf_counter()
        if not self._open:
            self._listener(name, done, total)
        self._open.append(name)
        try:
            yield lambda done: self._listener(name, done, total)
        finally:
            elapsed = time.perf_counter() - start
            self.seconds[self._open.pop()] += elapsed
            if self._open:
                self.seconds[self._open[-1]] -= elapsed
