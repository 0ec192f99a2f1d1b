"""Taking objects out of a look's plate with the help of another picture of the same scene."""

import numpy as np
from jaxtyping import Float, UInt8
from scipy import ndimage

from jbgs.fast.colour import DARK
from jbgs.fast.scene import Survey
from jbgs.fast.survey import likeness
from jbgs.fast.survey.cells import Cells, parts, spread
from jbgs.fast.survey.grouping import RELATED
from jbgs.fast.survey.judging import judge, judge_plate
from jbgs.fast.survey.look import Look
from jbgs.fast.survey.samples import Samples, shrink
from jbgs.ops.host import local_max, resize

_NEIGHBOURS = 6


def _objects(look: Look, prior: Float[np.ndarray, "6 height width"], config: Survey) -> Cells:
    return judge_plate(look.prior, prior, config, look.cells)[0] > 0.3


def _patch(look: Look, source: Float[np.ndarray, "6 height width"], cells: Cells) -> None:
    """Fill these cells from `source`, under the light that the look has around them."""
    cells = local_max(cells, 2)
    own, other = (resize(x[:3], look.cells) + DARK for x in (look.prior, source))
    maps = np.concatenate([np.exp(spread(np.log(own / other), ~cells)), cells[None]])
    gain, share = np.split(resize(maps, look.prior.shape[1:]), [3])
    patch = np.concatenate([((source[:3] + DARK) * gain - DARK).clip(0, 1), source[3:]])
    look.prior, look.clear = look.prior + share * (patch - look.prior), look.clear & ~cells


def remove_bystanders(looks: list[Look], groups: list[np.ndarray], samples: Samples, config: Survey) -> None:
    """Mend plates that hold someone who stood still for the whole of their look.

    A lamp or its reflection also looks like an object against another look. But it comes and goes with its own
    look, whereas someone who stands is still there in the first frames of the next.
    """
    owner = np.full(len(samples.numbers), -1)
    for index, members in enumerate(groups):
        owner[members] = index
    logs = [look.logs() for look in looks]
    pairs = [(a, b) for b in range(len(looks)) for a in range(len(looks)) if a != b]
    for a, b in pairs + pairs[::-1]:
        beside = np.flatnonzero((owner == b) & ndimage.binary_dilation(owner == a, iterations=2))[:_NEIGHBOURS]
        if not len(beside) or likeness.kinship(logs[a], logs[b])[0] < RELATED:
            continue
        if suspects := parts(_objects(looks[a], looks[b].prior, config)):
            marked = judge(samples.pick(beside), looks[b].prior, config).objects > 0.3
            if found := [
                part for part in suspects if (marked[:, part].mean(axis=1) > 0.6).sum() >= min(2, len(beside))
            ]:
                _patch(looks[a], looks[b].prior, np.any(found, axis=0))


def follow_picture(look: Look, empty: UInt8[np.ndarray, "4 height width"], config: Survey) -> bool:
    """Mend a plate by the user's picture of the empty scene, if it shows this scene."""
    logs, other = look.logs(), likeness.logs(shrink(empty, look.cells))
    if likeness.kinship(logs, other)[0] < RELATED / 2 and likeness.distance(logs, other) > 0.1:
        return False
    colours = np.where(empty[3:] > 0, empty[:3] / np.float32(255), look.prior[:3])
    noise = np.median(look.prior[3:], axis=(1, 2), keepdims=True)
    source = np.concatenate([colours, np.hypot(look.prior[3:].clip(0, 3 * noise + 0.01), noise)])
    if (cells := _objects(look, source, config)).any():
        _patch(look, source, cells)
    return True
