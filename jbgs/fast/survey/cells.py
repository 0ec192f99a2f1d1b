"""Masks at the coarse size."""

import numpy as np
from jaxtyping import Bool
from scipy import ndimage

Cells = Bool[np.ndarray, "rows columns"]


def parts(cells: Cells) -> list[Cells]:
    """The connected parts."""
    labels, count = ndimage.label(cells, np.ones((3, 3)))
    return [labels == label for label in range(1, count + 1)]
