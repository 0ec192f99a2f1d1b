"""What counts as an object or an event, and the clock by which that is measured."""

import dataclasses
import math

from jbgs.errors import InputError

USUAL_RATE = 25.0
"""Frames a second, where the input does not say."""


@dataclasses.dataclass(frozen=True)
class Rules:
    """What counts as an object or an event. Distances need no setting, since they follow each object's size."""

    min_area: float = 1
    """Objects with fewer pixels are ignored. The default is 1."""
    min_seconds: float = 0.2
    """Shorter events are ignored. An object must be seen for this long or in 12 frames. The default is 0.2."""
    max_gap: float = 2.0
    """An identity or an event lasts through a gap of up to this many seconds. The default is 2."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise InputError(f"{name}: must be a finite number from 0 up, not {value!r}")


DEFAULT = Rules()


class Clock:
    """Counts ticks, one for each frame and more where frames were lost or skipped."""

    def __init__(self, rate: float | None) -> None:
        if rate is not None and not 0 < rate < math.inf:
            raise InputError(f"rate: must be a finite number above 0, not {rate!r}")
        self.rate = rate or USUAL_RATE
        self.frame = self.now = 0
        self._seconds: float | None = None

    def ticks(self, seconds: float) -> int:
        return math.ceil(round(seconds * self.rate, 3))

    def advance(self, frame: int, seconds: float | None) -> int:
        """Go on to this frame. Returns the ticks that have passed."""
        if frame <= self.frame:
            raise InputError(f"frame {frame}: frames are numbered from 1 and must rise, but the last was {self.frame}")
        passed = frame - self.frame
        if seconds is not None and self._seconds is not None:
            passed = max(round((seconds - self._seconds) * self.rate), 1)
        self.frame, self._seconds, self.now = frame, seconds, self.now + passed
        return passed
