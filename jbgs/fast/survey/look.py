"""One look's plate: voted for, then cleaned with the decider's help."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float, Int

from jbgs.fast.plate import UNKNOWN
from jbgs.fast.scene import Survey
from jbgs.fast.survey import duels, ghosts, likeness
from jbgs.fast.survey.cores import without_cores
from jbgs.fast.survey.exposure import Gains
from jbgs.fast.survey.judging import judge
from jbgs.fast.survey.means import Clear, still_background
from jbgs.fast.survey.samples import Samples, as_frame, shrink
from jbgs.fast.survey.votes import Votes, vote
from jbgs.method import Size, evenly_spaced
from jbgs.ops.host import local_max, resize

STILL = -1
"""The view of a camera that does not move."""
MOST_FRAMES, _MOST_IN_A_VIEW = 64, 48
"""For one plate."""
_ROUNDS = 3
"""A ghost that one frame uncovers only in part goes in the next round."""
_FALLBACK = 1e-4
"""The weight of the votes, which decide a place that the decider never finds clear."""
Margins = Int[np.ndarray, "2 2"]
"""Above and below, and left and right."""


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
        return shrink(as_frame(self.prior), self.cells)

    def logs(self) -> likeness.Logs:
        return likeness.logs(self.small())


def _cleaned(samples: Samples, votes: Votes, prior: np.ndarray, config: Survey) -> tuple[np.ndarray, Gains, Clear]:
    """A plate without what the decider marks in the frames, and without its own ghosts."""
    allowed = np.ones_like(votes)
    for _ in range(_ROUNDS):
        judged = judge(samples, prior, config)
        unmarked = (1 - local_max(4 * judged.objects).clip(0, 1)) ** 2 + _FALLBACK * votes
        if found := ghosts.suspects(judged, samples.small[:, :3], resize(prior[:3], samples.cells)):
            witnessed = (unmarked + _FALLBACK) * allowed * ghosts.only_witnesses(found, votes.shape)
            found = ghosts.confirmed(found, prior, still_background(samples, judged.gain, witnessed), config)
        allowed *= ghosts.only_witnesses(found, votes.shape)
        clear = (unmarked + np.float32(_FALLBACK) * (allowed.min(axis=0) < 1)) * allowed
        prior = still_background(samples, judged.gain, clear)
        if not found:
            break
    return prior, judged.gain, clear


def _plate(samples: Samples, config: Survey) -> tuple[np.ndarray, Gains, Clear]:
    """With each frame's gain and weights."""
    gains, votes = vote(samples.small, config.voting)
    prior = still_background(samples, gains, votes)
    if not config.cleaning:
        return prior, gains, votes
    if (places := duels.open_places(samples, gains, prior, config)).any():
        votes = duels.settled(samples, places, votes, prior, config)
        prior = still_background(samples, gains, votes)
    prior, gains, clear = _cleaned(samples, votes, prior, config)
    if places.any() and len(votes) > duels.RIVALS:
        prior, cores = without_cores(samples, places, prior, config)
        clear *= ~cores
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
    prior, gains, clear = _plate(Samples(_trimmed(frames, pixels), _trimmed(small, cells), numbers), config)
    shown = np.pad(clear > 0.3 * clear.max(axis=0), [(0, 0), *cells])
    return Look(with_margins(prior, pixels), numbers, gains, shown, view)
