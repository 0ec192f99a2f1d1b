"""Which frames show the background at each place: time as evidence.

The commonest colour is not enough, since someone may stand still for most of a video. So a frame's vote counts
for more where the picture is steady in time, where fine detail recurs, and where the outline of its difference
from the current guess is an edge of the guess, which means that the guess holds the object.
"""

import numpy as np
from jaxtyping import Float

from jbgs.fast.colour import OPPONENT, expose
from jbgs.fast.scene import Voting
from jbgs.fast.survey.exposure import Exposures, Gains
from jbgs.method import evenly_spaced
from jbgs.ops.host import blur, gradient, local_max, quantile

Stack = Float[np.ndarray, "frame 3 rows columns"]
Votes = Float[np.ndarray, "frame rows columns"]
Tolerance = Float[np.ndarray, "rows columns"]
Cues = Float[np.ndarray, "_cue _frame rows columns"]
_CANDIDATES = 48
"""The most frames that stand for election. All of them vote."""
_PAIRS_AT_ONCE = 60_000
"""So many fit a processor's cache."""


def _colours(images: Stack) -> Cues:
    """Luma, and twice the chroma."""
    return np.tensordot(OPPONENT * np.array([[1], [2], [2]], np.float32), images, (1, 1))


def _with_edges(colours: Cues) -> Cues:
    return np.concatenate([colours, gradient(2 * colours[0])])


def _squares(differences: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", differences, differences)


def _within(squares: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """1 for no difference, and a half at a distance of `tolerance`."""
    return 1 / (1 + (squares / tolerance**2) ** 2)


def _support(
    cues: Cues, candidates: list[int], votes: Votes, tolerance: Tolerance, flicker: Tolerance, config: Voting
) -> Float[np.ndarray, "candidate rows columns"]:
    """The votes of the frames that agree with each candidate. Water or leaves only ever agree roughly."""
    count, times = len(votes), np.arange(len(votes), dtype=np.float32) / len(votes)
    # A passing object agrees with itself too, but only for a while.
    apart = np.minimum(np.abs(times[candidates, None] - times) / config.span, 1)
    # All squared distances at a place are one matrix product, as |a - b|² = |a|² - 2a·b + |b|².
    centred = cues - cues.mean(axis=1, keepdims=True)
    lengths = _squares(centred)[None]
    ones = np.ones_like(lengths)
    voters = np.concatenate([centred, lengths, ones]).reshape(len(cues) + 2, count, -1).transpose(2, 0, 1).copy()
    standing = np.concatenate([-2 * centred[:, candidates], ones[:, candidates], lengths[:, candidates]])
    standing = standing.reshape(len(standing), len(candidates), -1).T.copy()
    weights = votes.reshape(count, -1).T.copy()[..., None]
    support, step = np.zeros((*standing.shape[:2], 1), np.float32), max(_PAIRS_AT_ONCE // apart.size, 1)
    kernels = [(worth, (x**4).reshape(-1, 1, 1)) for worth, x in ((1, tolerance), (config.rough, flicker))]
    for places in (slice(start, start + step) for start in range(0, len(support), step)):
        fourths = standing[places] @ voters[places]
        fourths *= fourths
        for worth, width in kernels:
            agreement = fourths + width[places]
            support[places] += worth * width[places] * (np.divide(apart, agreement, out=agreement) @ weights[places])
    return support.T.reshape(-1, *tolerance.shape)


def _commonest(
    stack: Stack, votes: Votes, seen: Votes, tolerance: Tolerance, flicker: Tolerance, config: Voting
) -> Float[np.ndarray, "3 rows columns"]:
    """For each pixel, the mean around the frame that most others agree with in its neighbourhood."""
    cues, candidates = _with_edges(_colours(stack)), evenly_spaced(len(stack), _CANDIDATES)
    support = _support(cues, candidates, votes, tolerance, flicker, config)
    support *= 1 + config.detail * np.minimum(np.sqrt(_squares(cues[3:, candidates])) / (2 * tolerance), 1)
    best = (seen[candidates] * blur(np.sqrt(support * seen[candidates] + 1e-6), 1.5)).argmax(axis=0)
    squares = _squares(cues - np.take_along_axis(cues, np.take(candidates, best)[None, None], axis=1))
    weights = votes * (_within(squares, tolerance) + config.rough * _within(squares, flicker)) ** 2 + 1e-20
    return np.einsum("fhw,fchw->chw", weights / weights.sum(axis=0), stack)


def _uncovered(colours: Cues, guess: Cues, differs: Votes) -> Votes:
    """From -1, where a frame's difference is an object in the frame, to 1, where it is one in the guess."""
    region = 1 / (1 + np.exp(12 * (0.6 - blur(differs, 0.7))))
    outline, change = gradient(region), blur((colours - guess) * differs, 1.5)
    change /= np.sqrt(_squares(change)) + 1e-3

    def step_at_outline(images: Cues) -> Votes:
        """How much the image steps by the region's own difference. Mere texture averages out."""
        down, across = (np.einsum("i...,i...->...", slope, change) for slope in gradient(images))
        return down * outline[0] + across * outline[1]

    in_frame, in_guess = step_at_outline(colours), -step_at_outline(guess)
    step = np.maximum(in_frame + in_guess, 0)
    sums = blur(np.stack([np.clip(in_guess - in_frame, -step, step), step + 0.0005 * region]), 1.0)
    # The outline's verdict spreads through its own region only. Overturning the guess takes a margin.
    for _ in range(4):
        sums = blur(sums * region, 6.0)
    verdict = sums[0] / (sums[1] + 1e-12) / 0.3
    return differs * (np.clip(verdict - 1, 0, 1) + np.clip(verdict, -1, 0))


def _clear(colours: Cues, guess: Cues, loose: Tolerance) -> Votes:
    """A colour of the neighbourhood is the background's own sway, and counts as noise, unless much else differs."""
    foreign = 1 - _within(_squares(colours - np.clip(colours, -local_max(-guess), local_max(guess))), loose)
    differs = blur(1 - _within(_squares(colours - guess), loose), 2.0)
    return np.exp(-12 * blur(foreign, 1.5) - 8 * differs * differs**2)


def vote(small: Float[np.ndarray, "frame 4 rows columns"], config: Voting) -> tuple[Gains, Votes]:
    """Each frame's exposure, and where it shows the background, from 0 to 1. The frames are in order of time."""
    frames, covers, gains = small[:, :3], small[:, 3] > 0.9, np.ones((len(small), 3, 1, 1), np.float32)
    seen = covers + np.float32(1e-6)
    if len(frames) == 1:
        return gains, seen
    change = np.sqrt(_squares(np.diff(_with_edges(_colours(frames)), axis=1)))
    counts = covers[1:] & covers[:-1]
    changes = np.moveaxis(np.where(counts | ~counts.any(axis=0), change, np.nan), 0, -1)
    least, usual = (blur(quantile(changes, share)[..., 0], 1.0) for share in (0.05, 0.499))
    tolerance, flicker = 0.006 + 0.75 * least, 0.006 + np.minimum(1.5 * usual, 0.2)
    # Fixed tolerances are scaled down in a dark scene.
    dimness = np.clip((np.einsum("fchw,fhw->chw", frames, seen) / seen.sum(axis=0)).mean() / 0.3, 0.4, 1)
    loose, calm = 0.03 * dimness + 3 * tolerance, blur(_within(change**2, tolerance), 1.0)
    steady = (np.concatenate([calm[:1], calm]) + np.concatenate([calm, calm[-1:]])) / 2
    votes = plain_votes = seen * (1 - config.steadiness * (1 - steady))
    # Only what is steady can be a background that was hidden.
    credible = np.minimum(2.2 * blur(steady, 2.5), 1) ** 2
    exposures, exposed, guess = Exposures(frames), frames, frames[0]
    for done in range(config.rounds):
        if done:
            colours, guessed = _colours(exposed), _colours(guess[None])
            verdict = _uncovered(colours, guessed, seen * (1 - _within(_squares(colours - guessed), loose)))
            votes = plain_votes * np.exp(config.outlines * np.minimum(verdict, verdict * credible))
        guess = _commonest(exposed, votes, seen, tolerance, flicker, config)
        gains = exposures.against(guess)
        exposed = expose(frames, 1 / gains)
    return gains, _clear(_colours(exposed), _colours(guess[None]), loose)
