"""Finding the objects that a plate holds by mistake, and the frames that show what they hide."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from jbgs.fast.colour import DARK
from jbgs.fast.scene import Survey
from jbgs.fast.survey.cells import Cells, parts
from jbgs.fast.survey.judging import Judgement, judge_plate
from jbgs.ops.host import local_max

_SHORT = 16
"""With up to this many frames, one of them is enough to show what a ghost hides."""
_LEAST_CHANGE = 0.03
_CLEAR_RING, _BUSY_RING = 0.05, 0.35
_SAME, _STEADY = 0.15, 0.15
"""Shares of a ghost's contrast."""
_HIDDEN = 1e-8
"""The weight of a frame where it shows a ghost's object."""


class Ghost(NamedTuple):
    cells: Cells
    witnesses: Bool[np.ndarray, " frame"]
    """The frames that show what it hides."""


def _is_plausible(
    frames: Float[np.ndarray, "frame 3 cell"], plate: Float[np.ndarray, "3 cell"], witnesses: Bool[np.ndarray, " frame"]
) -> bool:
    """Whether time agrees that the witnesses show the background, and not someone in a doorway, say.

    A background is steadier than a passer-by. And nothing that leaves comes back to just the same place.
    """
    from_plate = np.abs(frames - plate).mean(axis=(1, 2))
    change = np.median(from_plate[witnesses])
    unrest = np.median(np.abs(np.diff(frames[witnesses], axis=0)).mean(axis=1), axis=1)
    is_supporter = from_plate < _SAME * change
    comes_back = (witnesses & (is_supporter.cumsum() > 0) & (is_supporter[::-1].cumsum()[::-1] > 0)).any()
    return not comes_back and (not len(unrest) or unrest.min() < _STEADY * change)


def suspects(
    judged: Judgement,
    small: Float[np.ndarray, "frame 3 rows columns"],
    plate: Float[np.ndarray, "3 rows columns"],
) -> list[Ghost]:
    """Where the decider sees a ghost to all that the frames concerned agree on and the plate lacks.

    The decider may take a part of an object for a ghost, or the reverse. A whole outline is a surer sign.
    """
    least, found = 1 if len(small) <= _SHORT else 2, list[Ghost]()
    frames = (small + DARK) / judged.gain - DARK
    for seed in sorted(parts((judged.ghosts > 0.5).sum(axis=0) >= least), key=np.sum, reverse=True):
        share = judged.ghosts[:, seed].mean(axis=1)
        witnesses = share > 0.6 * share.max()
        if witnesses.sum() < least or any(ghost.cells[seed].all() for ghost in found):
            continue
        shown = frames[witnesses]
        usual = np.median(shown, axis=0)
        change, spread = np.abs(usual - plate).max(axis=0), np.abs(shown - usual).mean(axis=0).max(axis=0)
        is_marked = local_max((judged.objects + judged.ghosts)[witnesses].mean(axis=0) > 0.3, 2)
        differs = (change > _LEAST_CHANGE + 1.5 * spread) & is_marked
        if differs[seed].mean() < 0.5:
            continue
        whole = ndimage.binary_fill_holes(ndimage.binary_propagation(seed, mask=local_max(differs)))
        # What a ghost hid goes on into the plate on all sides. Part of a passer-by goes on into the rest of them.
        if (ring := local_max(whole, 2) & ~whole).any():
            covered = (judged.objects + judged.ghosts)[:, ring].mean(axis=1)
            # But what moves off only as the clip ends is still next to its own ghost.
            is_late = (witnesses[0] or witnesses[-1]) and (covered[witnesses] < _CLEAR_RING).sum() < least
            witnesses &= covered < (_BUSY_RING if is_late else _CLEAR_RING)
            if witnesses.sum() >= least and _is_plausible(
                frames[..., whole & differs], plate[:, whole & differs], witnesses
            ):
                found.append(Ghost(local_max(whole), witnesses))
    return found


def only_witnesses(ghosts: list[Ghost], shape: tuple[int, ...]) -> Float[np.ndarray, "frame rows columns"]:
    """Weights for the frames that leave these ghosts out of a plate."""
    weights = np.ones(shape, np.float32)
    for cells, witnesses in ghosts:
        weights[~witnesses[:, None, None] & cells] = _HIDDEN
    return weights


def confirmed(ghosts: list[Ghost], prior: np.ndarray, trial: np.ndarray, config: Survey) -> list[Ghost]:
    """Those for which the decider, shown both plates either way round, finds the object in `prior` and not `trial`."""

    def lead(picture: np.ndarray, plate: np.ndarray) -> Float[np.ndarray, "rows columns"]:
        return np.subtract(*judge_plate(picture, plate, config, ghosts[0].cells.shape))

    old, new = lead(prior, trial), lead(trial, prior)
    return [x for x in ghosts if old[x.cells].sum() > max(new[x.cells].sum(), 0) + 0.5]
