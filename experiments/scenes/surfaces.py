"""What still things look like."""

import functools

import cv2
import numpy as np
import skimage.data

from scenes.canvas import (
    HEIGHT,
    WIDTH,
    Image,
    Rng,
    X,
    Y,
    anywhere,
    blur,
    chance,
    colour,
    draw,
    field,
    fractal,
    log_uniform,
    mix,
    outline,
    region,
    rotation,
    spread,
    step,
    white_noise,
)

PHOTOGRAPHS = (
    *("astronaut", "brick", "camera", "chelsea", "coffee", "coins"),
    *("grass", "gravel", "immunohistochemistry", "rocket", "text"),
)
"""Of scikit-image. docs/decider.md has their licences."""


@functools.cache
def _photograph(name: str, reduction: int) -> Image:
    image = getattr(skimage.data, name)().astype(np.float32) / 255
    image = cv2.resize(image, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA)
    return spread(image) if image.ndim == 2 else image


def photograph(rng: Rng) -> Image:
    source = _photograph(PHOTOGRAPHS[rng.integers(len(PHOTOGRAPHS))], int(rng.choice([1, 2, 2, 3, 4])))
    angle = rng.normal(0, 0.1) + np.pi * rng.integers(4) / 2
    matrix = np.c_[rotation(angle) * rng.uniform(0.7, 1.3, (2, 1)), rng.random(2) * source.shape[1::-1]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    image = cv2.warpAffine(source, matrix, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_REFLECT)
    saturation = rng.uniform(0.1, 1)
    recolour = saturation * np.eye(3)[rng.permutation(3)] + (1 - saturation) / 3
    return cv2.transform(image, recolour * np.exp(rng.normal(0, 0.1, (3, 1))) * rng.uniform(0.6, 1.3))


def plain(rng: Rng) -> Image:
    """A wall, a road, the sky or the floor of an arena."""
    shading = log_uniform(rng, 0.005, 0.15) * field(rng, 70)
    grain = log_uniform(rng, 0.004, 0.12) * fractal(rng, log_uniform(rng, 1.5, 12), log_uniform(rng, 1, 3), 0.8)
    return spread(np.exp(shading + grain), colour(rng).clip(0.08))


def leaves(rng: Rng) -> Image:
    scale = log_uniform(rng, 2, 14)
    dark = spread(np.exp(rng.uniform(0.2, 0.6) * fractal(rng, scale, 1, 0.8)), 0.6 * colour(rng, 0.3))
    gaps = step(rng.uniform(1, 5) * (fractal(rng, 2 * scale, 1, 0.8) - rng.uniform(-0.3, 1.5)))
    return mix(dark, plain(rng) * rng.uniform(1, 2), gaps)


def built(rng: Rng) -> Image:
    """Windows, posts, markings and clutter, over a plain surface."""
    tilt, parts = rng.normal(0, 0.3), []
    for _ in range(int(log_uniform(rng, 2, 70))):
        sides = np.array([log_uniform(rng, 0.7, 40), log_uniform(rng, 3, 120)])
        shape = outline(rng, 8, 0.2) if chance(rng, 0.25) else np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) - 0.5
        parts.append(
            ((shape * sides) @ rotation(tilt + np.pi * rng.integers(2) / 2) + anywhere(rng), (*colour(rng), 1))
        )
    layer, base = draw(parts, 4), plain(rng)
    image = (base * (1 - layer[..., 3:]) + layer[..., :3]) * spread(1 + 0.04 * fractal(rng, 10))
    if chance(rng, 0.25):
        lines = np.sin((X * np.float32(np.sin(tilt)) + Y) / log_uniform(rng, 0.6, 5))
        image *= spread(1 - rng.uniform(0.1, 0.6) * step(4 * (lines - 0.7)) * region(rng))
    return image


def stars(rng: Rng) -> Image:
    points = blur((white_noise(rng) - rng.uniform(2.3, 3.2)).clip(0), rng.uniform(0.5, 1))
    return spread(log_uniform(rng, 0.02, 0.2) + rng.uniform(1, 4) * points)


_SURFACES = {photograph: 0.35, plain: 0.3, built: 0.25, leaves: 0.1}


def surface(rng: Rng) -> Image:
    return list(_SURFACES)[rng.choice(len(_SURFACES), p=list(_SURFACES.values()))](rng)


def backdrop(rng: Rng) -> Image:
    """A few surfaces side by side."""
    if chance(rng, 0.15):
        return stars(rng) if chance(rng, 0.2) else plain(rng)
    image = surface(rng)
    for _ in range(rng.integers(4)):
        image = mix(image, surface(rng), region(rng))
    return image


def arena(rng: Rng) -> Image:
    """A tank or a floor in a laboratory: bright and plain, perhaps with a wall."""
    floor = plain(rng)
    floor *= rng.uniform(0.4, 0.85) / float(floor.mean())
    return mix(floor, plain(rng), blur(region(rng), rng.uniform(0, 2))) if chance(rng, 0.4) else floor


def street(rng: Rng) -> Image:
    """A road or a floor of middling brightness, with other things at its side."""
    ground = plain(rng) if chance(rng, 0.5) else built(rng)
    ground = ground + rng.uniform(0, 0.35) * (photograph(rng) - ground)
    ground = ground + rng.uniform(0, 0.8) * (spread(ground.mean(axis=2)) - ground)
    ground *= rng.uniform(0.3, 0.7) / float(ground.mean())
    return mix(ground, surface(rng), region(rng)) if chance(rng, 0.6) else ground
