"""The exposure of many surveyed frames at once."""

import numpy as np
from jaxtyping import Float

from jbgs.fast.colour import DARK, gain_weights
from jbgs.ops.host import gradient

Gains = Float[np.ndarray, "frame 3 1 1"]


class Exposures:
    """Fits coarse frames to one plate after another, as `exposure_gain` fits one."""

    def __init__(self, frames: Float[np.ndarray, "frame 3 rows columns"]) -> None:
        self._logs, self._edges = self._describe(frames)

    @staticmethod
    def _describe(images: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """At every second cell, which is plenty for a median."""
        logs = np.log(np.maximum(images, 0) + DARK)
        logs, *edges = (
            x[..., ::2, ::2].reshape(*x.shape[:2], -1) for x in (logs, *gradient(logs.sum(1, keepdims=True)))
        )
        return logs, edges

    def against(self, plate: Float[np.ndarray, "3 rows columns"]) -> Gains:
        logs, edges = self._describe(plate[None])
        changes = self._logs - logs
        order = changes.argsort(axis=-1)
        below = np.take_along_axis(gain_weights(*self._edges, *edges), order, axis=-1).cumsum(axis=-1)
        middle = np.take_along_axis(order, (below < below[..., -1:] / 2).sum(axis=-1, keepdims=True), axis=-1)
        return np.exp(np.take_along_axis(changes, middle, axis=-1))[..., None]
