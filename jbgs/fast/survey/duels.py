"""Settling the places that time leaves open, because there are few frames or something creeps.

The frames' votes then give a blend. So frames are judged against each other, and the one without the object wins.
"""

import numpy as np
from jaxtyping import Float

from jbgs.fast.plate import UNKNOWN
from jbgs.fast.scene import Survey
from jbgs.fast.survey.cells import Cells, parts
from jbgs.fast.survey.exposure import Gains
from jbgs.fast.survey.judging import Judgement, judge
from jbgs.fast.survey.samples import Samples
from jbgs.fast.survey.votes import Votes
from jbgs.method import Size, evenly_spaced
from jbgs.ops.host import blur, box_mean, local_max, resize

RIVALS = 8
"""The most frames that are judged against each other. With no more than these, time tells little."""
_BLEND, _BLEND_OF_FEW, _EDGE = 0.035, 0.05, 0.6
"""A plate that deviates by more may be a blend of several things, out to where it deviates by this share of that."""
_CREEPING = 0.25
"""Leaves and water differ from one frame to the next by more than this share of what they ever do."""
_WIDEST = 0.5
"""Of the picture. Surf is wider, and so is a crowd in which the decider would have no ground to go by."""
_SHORT = 1000
"""Over more frames than these, what creeps is more often light, or someone who has settled in."""
_SOLID = 0.05
"""The share of a place that the decider must mark between the first frame and the last."""
_DECISIVE, _SEVERITY = 0.4, 20.0
"""The lead that overturns the votes, and how fast a frame's weight falls with what it loses by."""


def _creeps(colours: Float[np.ndarray, "frame 3 cell"]) -> bool:
    changes = (colours[lag:] - colours[:-lag] for lag in (1, len(colours) // 2))
    near, far = (np.abs(x).mean() for x in changes)
    return bool(near < _CREEPING * far)


def _blends(prior: Float[np.ndarray, "6 height width"], cells: Size, least: float) -> list[Cells]:
    deviation = resize(np.hypot(prior[3], prior[4]) * (prior[3] < UNKNOWN), cells)
    is_blend, is_near = (box_mean(deviation > x, 1) > 0.4 for x in (least, _EDGE * least))
    return [part for part in parts(is_near) if is_blend[part].any() and part.any(axis=0).mean() < _WIDEST]


def _against(samples: Samples, rival: int, others: list[int], prior: np.ndarray, config: Survey) -> Judgement:
    """With one frame as the plate, and no more than the usual noise."""
    frame, usual = samples.frames[rival], np.median(prior[3:, prior[3] < UNKNOWN], axis=1)
    most = 2 * usual[:, None, None]
    capped = np.minimum(prior[3:], most)
    noise = np.where(frame[3] > 0, capped, UNKNOWN)
    return judge(samples.pick(others), np.concatenate([frame[:3] / np.float32(255), noise]), config)


def open_places(samples: Samples, gains: Gains, prior: Float[np.ndarray, "6 height width"], config: Survey) -> Cells:
    """Where a plate is a blend of objects and their background."""
    count, nowhere = len(samples.numbers), np.zeros(samples.cells, bool)
    if count == 1 or (count > RIVALS and np.ptp(samples.numbers) > _SHORT):
        return nowhere
    if count <= RIVALS:
        return np.any([nowhere, *_blends(prior, samples.cells, _BLEND_OF_FEW)], axis=0)
    # Clouds creep too, but the sky reaches the top of the picture.
    blends = [part for part in _blends(prior, samples.cells, _BLEND) if not part[0].any()]
    if blends := [part for part in blends if _creeps(samples.small[:, :3, part] / gains[..., 0])]:
        # And so does a patch of sun, which the decider sees through.
        objects, ghosts, _ = _against(samples, 0, [count - 1], prior, config)
        blends = [part for part in blends if (objects + ghosts)[0, part].mean() > _SOLID]
    return np.any([nowhere, *blends], axis=0)


def settled(
    samples: Samples, places: Cells, votes: Votes, prior: Float[np.ndarray, "6 height width"], config: Survey
) -> Votes:
    """Better votes for these places."""
    rivals = evenly_spaced(len(votes), RIVALS)
    blame = np.zeros((len(rivals), len(rivals), *samples.cells), np.float32)
    for index, rival in enumerate(rivals):
        objects, ghosts, _ = _against(samples, rival, [x for x in rivals if x != rival], prior, config)
        blame[np.not_equal(rivals, rival), index] = objects - ghosts
    # Both ways round, which cancels the decider's leaning towards objects.
    lost = local_max(blur(blame - blame.swapaxes(0, 1), 1.0).max(axis=1))
    lost -= lost.min(axis=0)
    weights = np.zeros_like(votes)
    weights[rivals] = np.exp(-_SEVERITY * lost)
    return np.where(local_max(places, 2) & (lost.max(axis=0) > _DECISIVE), weights, votes)
