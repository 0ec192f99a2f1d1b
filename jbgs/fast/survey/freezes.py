"""Finding the pictures on which a recording stood still, and telling them from a scene that did."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jbgs.fast.colour import DARK, expose
from jbgs.fast.outages import MOVED
from jbgs.fast.scene import Frozen
from jbgs.fast.survey.samples import runs
from jbgs.method import evenly_spaced
from jbgs.ops.host import blur, box_mean, local_max, quantile, resize

Thumbnail = Float[np.ndarray, "3 rows columns"]
Thumbnails = Float[np.ndarray, "frame 3 rows columns"]
_LEAST_RUN, _LEAST_SECONDS = 4, 0.5
"""Shorter runs of equal frames come from a change of the frame rate."""
_MOST_FROZEN, _MOST_PAUSES = 16, 48
_REPEAT = 0.35 / 255
"""The mean change within which a compressed picture repeats itself, apart from its key frames."""
_STIR, _ALL_OVER = 1.5 / 255, 0.7
"""Compression alone stirs up to half the picture around something large that moves."""
_LEAD, _FOLLOWING = 3, 4
"""The frames that are looked at before a pause and after it."""
_LEAP, _UNDONE, _SAME_SCENE = 2.5, 0.2, 0.3
"""Where something had stopped, a leap changes this many times as much as a step, and undoes this share of its arrival.
The pictures on both sides of it correlate this well."""


def _noise_tolerance(changes: Float[np.ndarray, "pair 3 rows columns"]) -> float:
    """A mean change that is less than any live frame has; or 0, unless live frames always differ nearly everywhere."""
    if len(changes) < 2 * _LEAST_RUN:
        return 0
    noise = quantile(changes[:, 1].reshape(len(changes), -1), 0.5)[:, 0]
    usual = float(np.quantile(noise, 0.8))
    is_live = changes.mean(axis=(1, 2, 3)) >= 0.2 * usual
    return 0.2 * usual if usual >= 1e-4 and np.quantile(noise[is_live], 0.1) >= 0.4 * usual else 0


def _moves(change: Float[np.ndarray, "*frame 3 rows columns"]) -> Bool[np.ndarray, "*frame"]:
    return np.asarray(np.abs(box_mean(change, 1)).max(axis=(-3, -2, -1)) > MOVED)


def _detail(pictures: np.ndarray) -> np.ndarray:
    """What a change of light leaves as it was."""
    logs = np.log(pictures.clip(0) + 2 * DARK)
    return logs - blur(logs, 2.0)


def _stirs_all_over(pictures: Thumbnails) -> bool:
    """Whether most parts change a little from each of these to the next, apart from objects and the exposure."""
    gains = np.median((pictures[1:] + DARK) / (pictures[:-1] + DARK), axis=(2, 3), keepdims=True)
    changes = np.abs(pictures[1:] - expose(pictures[:-1], gains)).max(axis=1)
    stirs = (changes > _STIR) & ~local_max(changes > 10 * _STIR, 2)
    return bool((resize(stirs, (6, 6)) > 0.03).mean(axis=(1, 2)).min() > _ALL_OVER)


class _Pause(NamedTuple):
    """Something moved, and then the picture repeated itself."""

    first: int
    last: int
    resumed: int
    """The first surveyed frame after it."""
    before: Thumbnail
    picture: Thumbnail
    tolerance: float

    def ends_in_a_leap(self, frames: Iterator[Thumbnail]) -> bool:
        """Whether what had stopped is gone from one frame to the next, and the same scene then moves at its usual pace.

        Someone who had only stood still would move off from where they stood.
        """
        pairs = itertools.pairwise(itertools.chain([self.picture], frames))
        resumed = itertools.dropwhile(lambda pair: not _moves(pair[1] - self.picture), pairs)
        steps = np.array(list(itertools.islice(resumed, _FOLLOWING + 1)))
        if len(steps) < 2 or not _moves(steps[:, 1] - steps[0, 1]).any():
            return False
        before, (frozen, after) = _detail(self.before), _detail(steps[0])
        stopped = blur(((frozen - before) ** 2).sum(axis=0), 2.0)
        first, *later = (stopped * np.diff(_detail(steps), axis=1) ** 2).sum(axis=(1, 2, 3, 4))
        return bool(
            first > _LEAP * max(later)
            and np.vdot(frozen - before, frozen - after) > _UNDONE * np.vdot(frozen - before, frozen - before)
            and np.vdot(frozen, after) > _SAME_SCENE * np.linalg.norm(frozen) * np.linalg.norm(after)
        )


class Freezes:
    """A freeze shows in one of three ways: the camera's noise stops, all that stirred stops at once, or time leaps."""

    def __init__(self, rate: float) -> None:
        self._rate, self._pauses, self._found = rate, list[_Pause](), list[tuple[Thumbnail, float]]()
        self._tail: tuple[Thumbnails, np.ndarray] | None = None

    def _is_long(self, numbers: Int[np.ndarray, " frame"]) -> bool:
        return len(numbers) >= _LEAST_RUN and numbers[-1] - numbers[0] >= _LEAST_SECONDS * self._rate

    def sure(self, thumbnails: Thumbnails, numbers: Int[np.ndarray, " frame"]) -> list[range]:
        """The frames of a chapter that only repeat a frozen picture. Doubtful pauses are noted for `confirm`."""
        if self._tail:
            thumbnails, numbers = map(np.concatenate, zip(self._tail, (thumbnails, numbers), strict=True))
        changes, spans = np.abs(np.diff(thumbnails, axis=0)), []
        means, tolerance = changes.mean(axis=(1, 2, 3)), _noise_tolerance(changes)
        for first, last in runs(means < tolerance):
            if self._is_long(numbers[first : last + 1]):
                self._found.append((thumbnails[last].copy(), tolerance))
                spans.append(range(numbers[first] + 1, numbers[last] + 1))
        is_still, unfinished = ~_moves(np.diff(thumbnails, axis=0)), len(numbers) - 1
        for first, last in runs(is_still):
            unfinished = first if last == len(numbers) - 1 else unfinished
            has_stopped = first >= _LEAD and not is_still[first - 2] and np.median(means[first:last]) < _REPEAT
            if not tolerance and has_stopped and self._is_long(numbers[first : last + 1]):
                spans += self._weigh(thumbnails[first - _LEAD : last + 1], numbers[first : last + 2], last - first)
        # A pause may go on in later chapters.
        rest = np.arange(max(unfinished - _LEAD, 0), len(numbers))
        kept = np.union1d(rest[: _LEAD + 1], rest[evenly_spaced(len(rest), 4 * _LEAST_RUN)])
        self._tail = thumbnails[kept], numbers[kept]
        return spans

    def _weigh(self, pictures: Thumbnails, numbers: Int[np.ndarray, " _frame"], length: int) -> list[range]:
        """`pictures` are a pause with its lead. `numbers` are the pause's, and the next one if there is any."""
        before, picture = pictures[[_LEAD - 1, -1]]
        tolerance = 1.5 * float(np.abs(pictures[_LEAD:] - picture).mean(axis=(1, 2, 3)).max()) + _REPEAT
        if _stirs_all_over(pictures[: _LEAD + 1]):
            self._found.append((picture, tolerance))
            return [range(numbers[0] + 1, numbers[length] + 1)]
        if len(numbers) > length + 1:
            self._pauses.append(_Pause(numbers[0], numbers[-2], numbers[-1], before, picture, tolerance))
            self._pauses = sorted(self._pauses, key=lambda pause: pause.first - pause.last)[:_MOST_PAUSES]
        return []

    def confirm(self, read: Callable[[Sequence[int]], Iterator[tuple[int, Thumbnail]]]) -> list[range]:
        """The pauses that were freezes. `read` gives the frames in which they end."""
        pauses, spans = sorted(self._pauses, key=lambda pause: pause.first), []
        starts = [pause.last + 1 for pause in pauses]
        wanted = sorted({n for pause in pauses for n in range(pause.last + 1, pause.resumed + _FOLLOWING + 1)})
        for place, frames in itertools.groupby(read(wanted) if wanted else (), lambda x: bisect.bisect(starts, x[0])):
            if (pause := pauses[place - 1]).ends_in_a_leap(picture for _, picture in frames):
                self._found.append((pause.picture, pause.tolerance))
                spans.append(range(pause.first + 1, pause.last + 1))
        return spans

    def frozen(self) -> Frozen | None:
        """Each picture once."""
        kept: list[tuple[Thumbnail, float]] = []
        for picture, tolerance in self._found:
            if all(np.abs(picture - other).mean() >= known for other, known in kept):
                kept.append((picture, tolerance))
        return Frozen(*(np.array(x[:_MOST_FROZEN], np.float32) for x in zip(*kept, strict=True))) if kept else None
