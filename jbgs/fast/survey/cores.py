"""Painting out the middle of something that moves by less than its own width, behind which nothing is ever seen."""

import numpy as np
from jaxtyping import Float

from jbgs.fast.colour import expose
from jbgs.fast.plate import UNKNOWN
from jbgs.fast.scene import Survey
from jbgs.fast.survey.cells import Cells, parts, spread
from jbgs.fast.survey.duels import RIVALS
from jbgs.fast.survey.exposure import Exposures
from jbgs.fast.survey.judging import judge
from jbgs.fast.survey.samples import Samples
from jbgs.method import evenly_spaced
from jbgs.ops.host import local_max, resize

_STEADY, _STIRRED, _CHANGED = 0.1, 0.2, 0.4
"""Shares of the object's contrast."""


def _hull(cells: Cells) -> Cells:
    """With what lies between them, down or across."""
    down, across = ((cells.cumsum(axis) > 0) & np.flip(np.flip(cells, axis).cumsum(axis) > 0, axis) for axis in (0, 1))
    return down | across


def _painted(prior: Float[np.ndarray, "6 height width"], cells: Cells) -> Float[np.ndarray, "6 height width"]:
    size, noise = prior.shape[1:], np.median(prior[3:, prior[3] < UNKNOWN], axis=1)
    colours = resize(spread(resize(prior[:3], cells.shape), ~cells), size)
    paint = np.concatenate([colours, np.broadcast_to(2 * noise[:, None, None], colours.shape)])
    return prior + resize(cells, size) * (prior[3] < UNKNOWN) * (paint - prior)


def without_cores(
    samples: Samples, places: Cells, prior: Float[np.ndarray, "6 height width"], config: Survey
) -> tuple[Float[np.ndarray, "6 height width"], Cells]:
    """The plate with its surroundings' colours where, within these places, every frame shows an object; and where."""
    rivals = samples.pick(evenly_spaced(len(samples.numbers), RIVALS))
    colours = expose(rivals.small[:, :3], 1 / Exposures(rivals.small[:, :3]).against(resize(prior[:3], places.shape)))
    whole = np.ptp(colours, axis=0).max(axis=0)
    hull = np.any([_hull(x & (whole > _STIRRED * whole[x].max())) for x in parts(local_max(places, 2))], axis=0)
    guess = _painted(prior, local_max(hull))
    objects = judge(rivals, guess, config).objects
    contrast = np.abs(colours - resize(guess[:3], hull.shape)).max(axis=(0, 1))
    first, last = (np.abs(colours[a] - colours[b]).max(axis=0) for a, b in ((0, 1), (-1, -2)))
    # The decider also marks whatever the paint hides. But that is steady before it is covered, or after.
    is_seen = (whole > _CHANGED * contrast) & (np.minimum(first, last) < _STEADY * contrast)
    cores = (objects.min(axis=0) > 0.5) & ~is_seen & hull
    cores = local_max(~local_max(~cores), 3) & local_max(hull)
    return _painted(prior, cores) if cores.any() else prior, cores
