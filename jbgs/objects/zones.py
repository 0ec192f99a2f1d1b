"""How long each object stays in each zone, and how often it enters, as a causal stream."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jbgs.errors import InputError
from jbgs.objects.rules import Clock
from jbgs.objects.tracker import Moment, Object, as_mask

_MARGIN = 0.25
"""An object has left once its centroid is this share of its size outside, so a tremble on the edge is one entry."""


class Stay(NamedTuple):
    """All the time that one object's centroid spent in one zone."""

    zone: str
    """The zone's name."""
    id: int
    """The object's identity."""
    entries: int
    """How often it came in. To be first seen inside counts as an entry."""
    frames: int
    """The frames that it spent inside, with any gap between two sightings there."""
    seconds: float | None
    """The same as a time, if the frames have times."""
    first_frame: int
    """The frame of its first entry."""


@dataclasses.dataclass
class _Visitor:
    first_frame: int
    entries: int = 0
    frames: int = 0
    seconds: float | None = 0.0
    has_left: bool = True
    inside_at: Moment | None = None
    """Its last sighting, if that was inside."""


def _is_within(zone: np.ndarray, thing: Object, margin: int) -> bool:
    x, y = math.floor(thing.x + 0.5), math.floor(thing.y + 0.5)
    if y >= zone.shape[0] or x >= zone.shape[1]:
        raise InputError(f"A zone must have the size of the masks, but an object lies outside its {zone.shape}")
    return bool(zone[max(y - margin, 0) : y + margin + 1, max(x - margin, 0) : x + margin + 1].any())


class ZoneTimer:
    """Takes a tracker's moments, and returns an object's stays once its identity has ended.

    Args:
        zones: by name, arrays of the masks' size that are true inside. They may overlap.
        rate: frames a second.
    """

    def __init__(self, zones: Mapping[str, ArrayLike], rate: float | None = None) -> None:
        self._zones, self._period = {name: as_mask(zone) for name, zone in zones.items()}, 1 / Clock(rate).rate
        self._visitors: dict[tuple[int, str], _Visitor] = {}

    def step(self, moment: Moment) -> list[Stay]:
        """Take the next frame, and return the stays of the objects that have ended with it."""
        for name, zone in self._zones.items():
            for thing in moment.objects:
                if _is_within(zone, thing, 0):
                    self._count(self._visitors.setdefault((thing.id, name), _Visitor(moment.frame)), moment)
                elif (visitor := self._visitors.get((thing.id, name))) and not visitor.has_left:
                    visitor.inside_at = None
                    visitor.has_left = not _is_within(zone, thing, round(_MARGIN * math.sqrt(thing.area)))
        return self._stays([key for key in self._visitors if key[0] in moment.ended] if moment.ended else [])

    def finish(self) -> list[Stay]:
        """The stays of the objects that are still there, once the frames have ended."""
        return self._stays(self._visitors)

    def _count(self, visitor: _Visitor, moment: Moment) -> None:
        before = visitor.inside_at
        visitor.entries += visitor.has_left
        visitor.frames += moment.frame - before.frame if before else 1
        if moment.seconds is None or visitor.seconds is None:
            visitor.seconds = None
        else:
            visitor.seconds += self._period if not before or before.seconds is None else moment.seconds - before.seconds
        visitor.has_left, visitor.inside_at = False, moment

    def _stays(self, keys: Iterable[tuple[int, str]]) -> list[Stay]:
        ended = [(id, name, self._visitors.pop((id, name))) for id, name in sorted(keys)]
        return [Stay(name, id, x.entries, x.frames, x.seconds, x.first_frame) for id, name, x in ended]


def time_in_zones(moments: Iterable[Moment], zones: Mapping[str, ArrayLike], rate: float | None = None) -> list[Stay]:
    """A `Stay` for each object and each zone that it entered, from the moments that `track` yields at this `rate`."""
    timer = ZoneTimer(zones, rate)
    return [stay for moment in moments for stay in timer.step(moment)] + timer.finish()
