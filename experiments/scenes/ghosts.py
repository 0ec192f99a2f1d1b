"""Objects that stood still for so long that the survey took them for background."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from scenes.camera import Camera
from scenes.canvas import Rng, blur, chance, fractal, log_uniform, spread, step
from scenes.objects import Crowd, Placed

Prior = Float[np.ndarray, "6 height width"]


class Ghost(NamedTuple):
    """A plate with the ghost is `kept` times the plate without it, plus `added`."""

    kept: Float[np.ndarray, "3 height width"]
    added: Float[np.ndarray, "3 height width"]

    @classmethod
    def of(cls, objects: list[Placed], crowd: Crowd, camera: Camera) -> "Ghost":
        """These objects with their shadows."""
        layer = crowd.layer(objects)
        kept = blur(crowd.shadows(objects) * spread(1 - layer.alpha), camera.softness)
        kept = spread(kept[..., 1]) if camera.is_grey else kept
        added = camera.change(layer.colours) + camera.black * (1 - kept)
        return cls(*(np.moveaxis(x, -1, 0).astype(np.float16, order="C") for x in (kept, added)))

    def haunt(self, prior: Prior, rng: Rng) -> tuple[Prior, Bool[np.ndarray, "height width"]]:
        """The prior with all or some of the ghost, and where that is plain to see."""
        kept, added = (x.astype(np.float32) for x in self)
        opacity = np.full_like(kept[0], 1 if chance(rng, 0.7) else rng.uniform(0.1, 0.9))
        if chance(rng, 0.2):
            opacity *= step(0.7 * fractal(rng, log_uniform(rng, 6, 40)) + 0.3)
        change = opacity * (prior[:3] * (kept - 1) + added)
        contrast = np.abs(change).mean(axis=0)
        # A ghost hides the ripples or the leaves behind it, and adds its own fidgeting.
        steady = prior[3:] * (1 - opacity * (1 - kept[1]) * rng.random())
        unrest = blur(contrast, rng.uniform(0.7, 3)) * log_uniform(rng, 0.003, 0.3)
        deviations = np.hypot(steady, unrest * np.array([1, 0.2, 0.6], np.float32)[:, None, None])
        is_plain = (opacity * (1 - kept[1]) > 0.3) & (blur(contrast, 2) > 0.015 + prior[3])
        return np.concatenate([(prior[:3] + change).clip(0, 1), deviations]), is_plain
