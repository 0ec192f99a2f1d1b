"""Looks that are too brief for a chapter's frames, such as a short cut or a lamp that is on for seconds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jbgs.fast.survey.grouping import LEAST_FRAMES, SAME_LOOK, is_a_look, is_blank
from jbgs.fast.survey.likeness import Logs, distance, logs
from jbgs.fast.survey.look import Look
from jbgs.fast.survey.samples import Samples, runs
from jbgs.method import evenly_spaced

_MOST_GLIMPSES, _FRAMES = 16, 24
_LEAST_SECONDS = 0.5
"""Something that passes close to the lens can keep its colour for less than this."""


class _Glimpse(NamedTuple):
    picture: Logs
    around: range
    """The frames between the surveyed ones before and after it."""


class Glimpses:
    """Surveyed frames that belong to no look. The frames around them are read at the end, all in one pass."""

    def __init__(self, rate: float) -> None:
        self._rate, self._found = rate, list[_Glimpse]()

    def note(self, samples: Samples, groups: list[Int[np.ndarray, " _member"]]) -> None:
        """Of one chapter. Long runs of such frames have had their chance to be a look."""
        is_stray = ~is_blank(samples.small)
        is_stray[np.concatenate(groups)] = False
        bounds = np.r_[samples.numbers[0] - 1, samples.numbers, samples.numbers[-1] + 1]
        for first, end in runs(is_stray):
            around = range(bounds[first] + 1, bounds[end + 1])
            if end - first < min(LEAST_FRAMES, len(around)) and len(self._found) < _MOST_GLIMPSES:
                self._found.append(_Glimpse(logs(samples.small[(first + end) // 2]), around))

    def looks(self, known: list[Look], read: Callable[[Sequence[int]], Samples | None]) -> list[Samples]:
        """The frames of each new look."""
        centres = [look.logs() for look in known]

        def is_new(picture: Logs) -> bool:
            return bool(distance(np.stack(centres), picture).min() > SAME_LOOK)

        wanted = [x for x in self._found if is_new(x.picture)]
        numbers = sorted({x.around[i] for x in wanted for i in evenly_spaced(len(x.around), _FRAMES)})
        if not numbers or (samples := read(numbers)) is None:
            return []
        pictures, found = logs(samples.small), []
        for picture, _ in wanted:
            members = np.flatnonzero(distance(pictures, picture) < SAME_LOOK)
            if len(members) < LEAST_FRAMES or np.ptp(samples.numbers[members]) < _LEAST_SECONDS * self._rate:
                continue
            centre = np.median(pictures[members], axis=0)
            if is_new(centre) and is_a_look(centre, pictures[members], 0, centres):
                centres.append(centre)
                found.append(samples.pick(members))
        return found
