"""The shadows that one scene's objects cast."""

import dataclasses

import cv2
import numpy as np

from scenes import light
from scenes.canvas import (
    Image,
    Plane,
    Polygon,
    Rng,
    X,
    blur,
    chance,
    draw,
    field,
    fractal,
    log_uniform,
    region,
    spread,
    step,
)


@dataclasses.dataclass
class Shade:
    rng: Rng
    size: float
    """Of the objects."""
    is_hard: bool
    """Cast by the sun, and not by lamps or an overcast sky."""
    is_faint: bool
    is_crisp: bool
    is_rough: bool
    """The ground in a shadow may show another grain than in the sun."""

    def __post_init__(self) -> None:
        rng = self.rng
        depth = rng.uniform(0.5, 2.4) if self.is_hard else log_uniform(rng, 0.15, 0.9)
        self.depth = -depth * light.tint(rng) * (0.4 if self.is_faint else 1)
        self.penumbra = (
            log_uniform(rng, 0.3, 1 + self.size / 60) if self.is_hard else 0.7 + self.size / 12 * rng.random()
        )
        self.contact = rng.uniform(0, 1) * chance(rng, 0.7) * (not self.is_faint)
        self.flattening = rng.random() * chance(rng, 0.4) * self.is_hard
        self.standing = np.zeros_like(X)
        # What is left in a shadow is the light of the sky and of nearby things, whose colour varies.
        self.hues = cv2.merge([field(rng, 25) for _ in range(3)]) * log_uniform(rng, 0.005, 0.1)
        if self.is_hard and chance(rng, 0.35):
            pattern = step(rng.uniform(0.7, 4) * fractal(rng, log_uniform(rng, 5, 40), log_uniform(rng, 1, 5)))
            self.standing = rng.uniform(0.4, 1) * blur(region(rng), 1) * (pattern if chance(rng, 0.7) else 1)

    def of_still_things(self) -> Image:
        return np.exp(spread(self.standing, self.depth))

    def cast(self, shadows: list[Polygon], footprints: list[Polygon]) -> Image:
        """The share of the light that still reaches the ground. What lies in shade has no sun to lose."""
        shadow = blur(draw([(x, (1,)) for x in shadows], 1), self.penumbra) * (1 + 0.08 * field(self.rng, 25))
        if self.is_crisp and self.penumbra < 0.8:
            shadow = (shadow > 0.5).astype(np.float32)
        if self.is_rough and self.is_hard and chance(self.rng, 0.5):
            shadow *= 1 + log_uniform(self.rng, 0.015, 0.08) * fractal(self.rng, log_uniform(self.rng, 1.5, 8), 1, 0.8)
        # Close under an object, the sky is hidden too.
        hidden = blur(draw([(x, (1,)) for x in footprints], 1), 0.5 + self.size / 30)
        return np.exp(
            spread(shadow * (1 - self.standing), self.depth) * (1 + self.hues) - spread(self.contact * hidden)
        )

    def over(self, ground: Image, share: Image) -> Image:
        """Without the sun, a rough ground loses its relief."""
        lost: Plane = self.flattening * (1 - share[..., 1])
        return share * (ground + spread(lost) * (blur(ground, 2) - ground) if self.flattening else ground)
