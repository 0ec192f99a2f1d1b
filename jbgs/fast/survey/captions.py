"""Text that a moving camera writes into its picture, and that would pass for small objects crossing the scene."""

import numpy as np
from jaxtyping import Bool

from jbgs.fast.colour import GREEN
from jbgs.fast.reference import BLOCK, blocks_of
from jbgs.method import Frame, Size
from jbgs.ops.host import local_max

_STROKE, _SHARE = 25, 0.8
"""The edge of a stroke is a step of so many grey levels, at the same place in this share of the frames."""
_REACH = 2
"""In blocks, so as to take in the digits that change."""


class Captions:
    """They are sought in the top and the bottom quarter, since a camera keeps what it follows in the middle."""

    def __init__(self, size: Size) -> None:
        self._size, self._steps, self._count = size, np.zeros((size[0], size[1] - 2), np.int16), 0

    def add(self, frame: Frame) -> None:
        steps = np.subtract(frame[:, 2:, GREEN], frame[:, :-2, GREEN], dtype=np.int16)
        self._steps += (steps > _STROKE).view(np.int8) - (steps < -_STROKE).view(np.int8)
        self._count += 1

    def blocks(self) -> Bool[np.ndarray, "rows columns"]:
        found = np.zeros(blocks_of(self._size), bool)
        found[tuple(x // BLOCK for x in np.nonzero(np.abs(self._steps) > _SHARE * self._count))] = True
        found[len(found) // 4 : len(found) - len(found) // 4] = False
        return local_max(found, _REACH)
