"""A user's method that compiles at once: a median for the first half of a clip, and one for the second."""

import jax.numpy as jnp
import numpy as np

import jbgs
from jbgs.settings import Positive, settings

WEIGHTS = {"gain": np.ones(3, np.float32)}
"""Stands for weights that ship with a method."""


@settings
class Tolerance:
    limit: Positive = 0.1


@settings(tag="two medians")
class TwoMedians(jbgs.Method):
    every: int = 1
    decision: Tolerance = Tolerance()

    def learn(self, clip, context):
        halves = np.array_split(np.arange(0, clip.count, self.every), 2)
        plates = [np.median([frame for _, frame in clip.take(half.tolist())], axis=0) for half in halves]
        return self, {"plates": np.array(plates, np.uint8)}

    def segment(self, params, frames):
        plates = jbgs.to_unit(params["plates"])
        errors = (jnp.abs(jbgs.to_unit(frames)[:, None] - plates[None]) * WEIGHTS["gain"].reshape(1, 1, 1, 1, 3)).mean(
            -1
        )
        look = errors.mean(axis=(2, 3)).argmin(axis=1)
        score = errors[jnp.arange(len(frames)), look] / self.decision.limit
        return jbgs.Segmentation(plates[look], plates[look].std(axis=-1), score, score > 1, look)

    def looks(self, params):
        return params["plates"]


def lamp_scene():
    """Sixteen frames in which a box crosses, and a lamp goes on at half time, with their truth."""
    truth = np.zeros((16, 12, 16), bool)
    for i, mask in enumerate(truth):
        mask[3:7, 2 * i % 16 :][:, :2] = True
    frames = np.repeat(np.array([[40, 50, 60], [120, 140, 130]], np.uint8), 8, axis=0)[:, None, None]
    return np.where(truth[..., None], np.uint8(255), frames), truth
