"""Changes of light. Each multiplies the scene, objects included, and so keeps its texture."""

from collections.abc import Callable

import numpy as np

from scenes.canvas import (
    Colour,
    Image,
    Plane,
    Rng,
    X,
    Y,
    anywhere,
    blur,
    chance,
    displace,
    draw,
    field,
    fractal,
    log_uniform,
    outline,
    region,
    rotation,
    spread,
    step,
)

Light = Callable[[], Plane]
"""Draws the log of one frame's gain."""


def tint(rng: Rng) -> Colour:
    """The share of a change of light in each channel. Sunlight is yellower than the sky."""
    return 1 + rng.normal(0.06, 0.09) * np.array([1, 0.1, -1]) + rng.normal(0, 0.025, 3)


def lamps(rng: Rng, _: Image) -> Light:
    depth, scale = log_uniform(rng, 0.02, 0.35), log_uniform(rng, 30, 120)
    return lambda: depth * field(rng, scale)


def clouds(rng: Rng, _: Image) -> Light:
    depth, scale, sharpness = rng.uniform(0.2, 0.9), log_uniform(rng, 25, 100), log_uniform(rng, 0.4, 2)
    stretch = log_uniform(rng, 1, 4)
    return lambda: depth * (step(sharpness * field(rng, scale, stretch)) - rng.uniform(0.3, 0.7))


def sunbeam(rng: Rng, _: Image) -> Light:
    """A large patch with straight edges, as from a window, or the shadow of a building."""
    depth, softness = rng.uniform(0.2, 0.9) * (1 if chance(rng, 0.65) else -1), log_uniform(rng, 0.1, 3)
    shape = (outline(rng, 4, 0.15) * (rng.uniform(25, 90), rng.uniform(70, 220))) @ rotation(rng.uniform(0, 7))
    place, wander = anywhere(rng), log_uniform(rng, 3, 50)
    return lambda: depth * blur(draw([(shape + place + rng.normal(0, wander, 2), (1,))], 1), softness)


def spotlight(rng: Rng, _: Image) -> Light:
    """The soft pool of a torch or of headlights."""
    depth, across, down = rng.uniform(0.3, 1.4), log_uniform(rng, 12, 50), log_uniform(rng, 6, 30)

    def pool() -> Plane:
        x, y = anywhere(rng).tolist()
        return depth * rng.random() * np.exp(-(((X - x) / across) ** 2) - ((Y - y) / down) ** 2)

    return pool


def sunshine(rng: Rng, still: Image) -> Light:
    """The sun comes and goes: each surface gains in its own way, and still things cast shadows."""
    luma = np.log(still.mean(axis=2) + 0.05)
    faces = np.sin(rng.uniform(1, 4) * blur(luma, 0.7) + rng.uniform(0, 7))
    sunlit = rng.uniform(0.4, 1) * faces + rng.uniform(0, 1.2) * blur(region(rng), rng.uniform(0.5, 2))
    depth = log_uniform(rng, 0.08, 0.4)
    return lambda: depth * rng.normal() * (sunlit - float(sunlit.mean()) + 0.3 * field(rng, 50))


def dapples(rng: Rng, _: Image) -> Light:
    """The shadows of leaves in wind."""
    pattern = step(fractal(rng, log_uniform(rng, 5, 25), log_uniform(rng, 1, 4))) * blur(region(rng), 3)
    depth, sway = rng.uniform(0.2, 0.8), log_uniform(rng, 0.5, 4)
    return lambda: -depth * displace(pattern, 0.5 * sway * field(rng, 30), sway * field(rng, 30))


LIGHTS = {lamps: 0.25, clouds: 0.1, sunbeam: 0.15, sunshine: 0.12, dapples: 0.05, spotlight: 0.03}
"""With the chance of each in a scene."""


def glare(rng: Rng, sources: Plane) -> Image:
    """What headlights add around a vehicle and on the road."""
    beam = displace(sources, *(np.full_like(sources, shift) for shift in rng.normal(0, 10, 2)))
    return spread(rng.uniform(0.1, 0.8) * blur(beam, rng.uniform(4, 9)), tint(rng))
