"""The stretches of time in which something was there, as a causal stream."""

from collections.abc import Iterable
from typing import NamedTuple

from jbgs.objects.rules import DEFAULT, Clock, Rules
from jbgs.objects.tracker import Moment


class Event(NamedTuple):
    """A stretch of time with objects."""

    event: int
    """Its number, from 1."""
    first_frame: int
    """The first frame with an object, from 1."""
    last_frame: int
    """The last frame with an object."""
    start_seconds: float | None
    """The time of the first frame, if that is known."""
    end_seconds: float | None
    """The time of the last frame, if that is known."""


class EventFinder:
    """Takes a tracker's moments, and returns each event once the scene has been empty for `rules.max_gap`."""

    current: Event | None
    """The event that is under way. It may yet prove too short."""

    def __init__(self, rate: float | None = None, rules: Rules = DEFAULT) -> None:
        self._clock, self.current = Clock(rate), None
        self._shortest, self._patience = self._clock.ticks(rules.min_seconds), self._clock.ticks(rules.max_gap)
        self._count = self._began = self._last_seen = 0

    def step(self, moment: Moment) -> list[Event]:
        """Take the next frame, and return the event that it shows to be over, if any."""
        frame, seconds, clock = moment.frame, moment.seconds, self._clock
        clock.advance(frame, seconds)
        over = self.finish() if clock.now - self._last_seen - bool(moment.objects) > self._patience else []
        if moment.objects:
            if self.current is None:
                self.current, self._began = Event(self._count + 1, frame, frame, seconds, seconds), clock.now
            self.current, self._last_seen = self.current._replace(last_frame=frame, end_seconds=seconds), clock.now
        return over

    def finish(self) -> list[Event]:
        """End the event that is under way, and return it if it is long enough."""
        event, self.current = self.current, None
        if event is None or self._last_seen - self._began + 1 < self._shortest:
            return []
        self._count += 1
        return [event]


def find_events(moments: Iterable[Moment], rate: float | None = None, rules: Rules = DEFAULT) -> list[Event]:
    """The events among the moments that `track` yields. Give it the same `rate` and `rules`."""
    finder = EventFinder(rate, rules)
    return [event for moment in moments for event in finder.step(moment)] + finder.finish()
