"""One look's plate: voted for, then cleaned with the decider's help."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from jbgs.fast.plate import UNKNOWN
from jbgs.fast.scene import Survey
from jbgs.fast.survey import ghosts, likeness, steps
from jbgs.fast.survey.judging import judge
from jbgs.fast.survey.means import still_background
from jbgs.fast.survey.votes import vote
from jbgs.method import Size, evenly_spaced
from jbgs.ops.host import local_max, resize

STILL = -1
"""The view of a camera that does not move."""
MOST_FRAMES, _MOST_IN_A_VIEW = 96, 48
_ROUNDS = 3
"""A ghost that one frame uncovers only in part goes in the next round."""
_FALLBACK = 1e-4
"""The weight of the votes, which decide a place that the decider never finds clear."""
Margins = Int[np.ndarray, "2 2"]
"""Above and below, and left and right."""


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


def _cleaned(samples: Samples, config: Survey) -> tuple[np.ndarray, ...]:
    """A plate, and each frame's gain and weights."""
    frames, small, _ = samples
    plate = functools.partial(still_background, frames, small)
    gains, votes = vote(small, config.voting)
    prior, clear, allowed = plate(gains, votes), votes, np.ones_like(votes)
    for _ in range(_ROUNDS if config.cleaning else 0):
        judged = judge(frames, small, prior, config)
        gains, unmarked = judged.gain, (1 - local_max(4 * judged.objects).clip(0, 1)) ** 2 + _FALLBACK * votes
        if found := ghosts.suspects(judged, small[:, :3], resize(prior[:3], samples.cells)):
            trial = plate(gains, (unmarked + _FALLBACK) * allowed * ghosts.only_witnesses(found, votes.shape))
            found = ghosts.confirmed(found, prior, trial, config)
        allowed *= ghosts.only_witnesses(found, votes.shape)
        clear = (unmarked + np.float32(_FALLBACK) * (allowed.min(axis=0) < 1)) * allowed
        prior = plate(gains, clear)
        if not found:
            break
    return prior, gains, clear


def with_margins(prior: Float[np.ndarray, "6 height width"], margins: Margins) -> Float[np.ndarray, "6 rows columns"]:
    """Margins in which nothing is known."""
    widths = [(0, 0), *margins]
    return np.concatenate([np.pad(prior[:3], widths, "edge"), np.pad(prior[3:], widths, constant_values=UNKNOWN)])


def _trimmed(x: np.ndarray, margins: Margins) -> np.ndarray:
    (top, bottom), (left, right) = margins
    return x[..., top : x.shape[-2] - bottom, left : x.shape[-1] - right]


def survey_look(samples: Samples, members: Int[np.ndarray, " member"], config: Survey, view: int) -> Look:
    """From some of these frames. The margins of a canvas that none of them reaches are spared the work."""
    most = MOST_FRAMES if view == STILL else _MOST_IN_A_VIEW
    frames, small, numbers = samples.pick(members[evenly_spaced(len(members), most)])
    reached = small[:, 3].max(axis=0) > 0
    cells = np.array([(line.argmax(), line[::-1].argmax()) for line in (reached.any(axis=1), reached.any(axis=0))])
    pixels = np.rint(cells * np.divide(frames.shape[2:], reached.shape)[:, None]).astype(int)
    prior, gains, clear = _cleaned(Samples(_trimmed(frames, pixels), _trimmed(small, cells), numbers), config)
    shown = np.pad(clear > 0.3 * clear.max(axis=0), [(0, 0), *cells])
    return Look(with_margins(prior, pixels), numbers, gains, shown, view)
