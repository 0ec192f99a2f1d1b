"""One look's plate: voted for, then cleaned with the decider's help."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from jbgs.fast.scene import Survey
from jbgs.fast.survey import ghosts, likeness, steps
from jbgs.fast.survey.cells import grown
from jbgs.method import Size, evenly_spaced

STILL = -1
"""The view of a camera that does not move."""
_LENGTHS = 12, 48, 96
"""Frames are padded to one of these numbers, so that a few programs serve every clip."""
_ROUNDS = 3
"""A ghost that one frame uncovers only in part goes in the next round."""
_FALLBACK = 1e-4
"""The weight of the votes, which decide a place that the decider never finds clear."""


class Samples(NamedTuple):
    """Surveyed frames of one view, in order of time."""

    frames: UInt8[np.ndarray, "frame 4 height width"]
    """The fourth channel is 255 where a frame covers the scene, and else 0."""
    small: Float[np.ndarray, "frame 4 rows columns"]
    numbers: Int[np.ndarray, " frame"]
    """In the clip."""

    @property
    def cells(self) -> Size:
        return self.small.shape[2], self.small.shape[3]

    def pick(self, indices: np.ndarray | list[int]) -> "Samples":
        return Samples(*(x[indices] for x in self))


@dataclasses.dataclass
class Look:
    prior: Float[np.ndarray, "6 height width"]
    numbers: Int[np.ndarray, " frame"]
    """The frames that it was made from."""
    gains: Float[np.ndarray, "frame 3 1 1"]
    clear: Bool[np.ndarray, "frame rows columns"]
    """Where each of those frames shows it."""
    view: int

    @property
    def cells(self) -> Size:
        return self.clear.shape[1], self.clear.shape[2]

    def small(self) -> Float[np.ndarray, "4 rows columns"]:
        return steps.shrink(steps.as_frame(self.prior), self.cells)

    def logs(self) -> likeness.Logs:
        return likeness.logs(self.small())


def padded(x: np.ndarray, length: int, value: float = 0) -> np.ndarray:
    """`x` with `value` appended up to this length."""
    return np.concatenate([x, np.full((length - len(x), *x.shape[1:]), value, x.dtype)])


def survey_look(samples: Samples, most: int, config: Survey, view: int) -> Look:
    """From up to about `most` of these frames."""
    length = min((n for n in _LENGTHS if n >= most), default=_LENGTHS[-1])
    samples = samples.pick(evenly_spaced(len(samples.numbers), length))
    count, frames, small = len(samples.numbers), padded(samples.frames, length), padded(samples.small, length)

    def plate(gains: np.ndarray, clear: np.ndarray) -> np.ndarray:
        return steps.still_background(frames, small, padded(gains, length, 1), padded(clear, length))

    gains, votes = (x[:count] for x in steps.vote(small, config))
    prior, clear, allowed = plate(gains, votes), votes, np.ones_like(votes)
    for _ in range(_ROUNDS if config.cleaning else 0):
        judged = steps.judge(samples.frames, prior, config, samples.cells)
        gains, unmarked = judged.gain, (1 - grown(4 * judged.objects).clip(0, 1)) ** 2 + _FALLBACK * votes
        if found := ghosts.suspects(judged, samples.small[:, :3], steps.shrink(prior[:3], samples.cells)):
            trial = plate(gains, (unmarked + _FALLBACK) * allowed * ghosts.only_witnesses(found, votes.shape))
            found = ghosts.confirmed(found, prior, trial, config)
        allowed *= ghosts.only_witnesses(found, votes.shape)
        clear = (unmarked + _FALLBACK * (allowed.min(axis=0) < 1)) * allowed
        prior = plate(gains, clear)
        if not found:
            break
    return Look(prior, samples.numbers, gains, clear > 0.3 * clear.max(axis=0), view)
