"""Masks at the coarse size."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from jbgs.ops.host import blur

Cells = Bool[np.ndarray, "rows columns"]


def parts(cells: Cells) -> list[Cells]:
    """The connected parts."""
    labels, count = ndimage.label(cells, np.ones((3, 3)))
    return [labels == label for label in range(1, count + 1)]


def spread(values: Float[np.ndarray, "plane rows columns"], known: Cells) -> Float[np.ndarray, "plane rows columns"]:
    """Smooth values everywhere, from the nearest cells that are known."""
    sums = np.concatenate([values, np.ones_like(values[:1])]) * known
    sums = np.sum([blur(sums, sigma) / sigma**4 for sigma in (1.5, 5, 15)], axis=0)
    return sums[:-1] / (sums[-1:] + 1e-12)
