"""Backgrounds that move. A motion makes one frame's picture from the still one, at a strength that is usually 1."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from scenes import surfaces
from scenes.canvas import (
    HEIGHT,
    WIDTH,
    Image,
    Plane,
    Rng,
    X,
    Y,
    blur,
    chance,
    colour,
    displace,
    field,
    fractal,
    log_uniform,
    mix,
    region,
    spread,
    step,
)

Motion = Callable[[Image, float], Image]


def _part(rng: Rng) -> Plane:
    return np.ones_like(X) if chance(rng, 0.35) else region(rng)


def foliage(rng: Rng) -> Motion:
    """Branches that sway before the rest."""
    branches = surfaces.leaves(rng) if chance(rng, 0.6) else surfaces.surface(rng)
    cover = _part(rng) * step(4 * (fractal(rng, log_uniform(rng, 4, 20), 1, 0.8) + rng.uniform(-0.3, 2)))
    layer, sway, scale = cv2.merge([branches, cover]), log_uniform(rng, 0.3, 5), log_uniform(rng, 8, 60)

    def move(image: Image, strength: float) -> Image:
        down, across = (strength * sway * share * fractal(rng, scale, 1, 0.4) for share in (0.5, 1))
        moved = displace(layer, down, across)
        return mix(image, np.ascontiguousarray(moved[..., :3]), moved[..., 3])

    return move


def water(rng: Rng) -> Motion:
    """Ripples that show the sky or the depth, bend reflections and glint."""
    where, scale, stretch = _part(rng), log_uniform(rng, 1.2, 9), log_uniform(rng, 1.5, 8)
    body = surfaces.plain(rng) if chance(rng, 0.7) else blur(surfaces.surface(rng), 1.5)
    contrast, tint = log_uniform(rng, 0.015, 0.18) * (0.4 + float(body.mean())), np.exp(rng.normal(0, 0.12, 3))
    skew, glints = rng.uniform(-0.35, 0.35), rng.uniform(1.3, 2.5) if chance(rng, 0.3) else 9
    rough = np.exp(rng.uniform(0, 0.5) * field(rng, 40, 3))

    def move(image: Image, strength: float) -> Image:
        waves = fractal(rng, scale, stretch, 0.6) + 0.3 * field(rng, 4 * scale, stretch)
        light = strength * contrast * rough * (waves + skew * waves * waves) + 0.5 * (waves - glints).clip(0, 1)
        return mix(image, displace(body, waves, 2 * waves) + spread(light, tint), where)

    return move


def surf(rng: Rng) -> Motion:
    """Long crests, white with foam above a dark face, each in a new place."""
    where, slope, sea = _part(rng), rng.normal(0, 0.12), surfaces.plain(rng) * 0.8
    width, white, dark = log_uniform(rng, 1.5, 18), rng.uniform(0.06, 0.45), rng.uniform(0, 0.3)
    lanes, wander = rng.uniform(0, HEIGHT, rng.integers(1, 4)), log_uniform(rng, 2, 30)

    def move(image: Image, strength: float) -> Image:
        foam, light = fractal(rng, max(width, 3), 2.5, 0.8), np.zeros_like(X)
        for lane in lanes:
            row = float(lane + strength * wander * rng.normal())
            across = (Y + slope * (X - WIDTH / 2) - row + 2 * field(rng, 15, 2)) / width + 0.35 * foam
            power = (0.7 + 0.5 * field(rng, 30, 2)).clip(0, 1.2)
            light += power * (
                white * np.exp(-(across**2)) * (1 + 0.3 * foam) - dark * 0.4 * np.exp(-3 * (across - 1.3) ** 2)
            )
        return mix(image, sea + spread(light + 0.012 * foam), where)

    return move


def swash(rng: Rng) -> Motion:
    """A sheet of rippled or foaming water that now and then runs far over the shore."""
    shore, reach, slope = rng.uniform(-40, HEIGHT), log_uniform(rng, 15, 70), rng.normal(0, 0.1)
    scale, stretch = log_uniform(rng, 2, 8), log_uniform(rng, 1.5, 5)
    rough, white = log_uniform(rng, 0.015, 0.12), rng.normal(0.06, 0.09)

    def move(image: Image, strength: float) -> Image:
        edge = float(shore + reach * (strength - 1 + 0.5 * rng.normal()))
        foam = fractal(rng, scale, stretch, 0.8)
        depth = edge - Y + slope * X + 3 * fractal(rng, 12, 3) + 1.5 * foam
        front = np.exp(-((depth / rng.uniform(2, 9)) ** 2)) * rng.normal(0, 0.1) * (1 + 0.4 * foam)
        patches = np.exp(0.5 * field(rng, 15, 4))
        return image + spread(step(depth / 2) * (white + rough * patches * foam) + front)

    return move


def vapour(rng: Rng) -> Motion:
    """Clouds, steam or the spray of a fountain."""
    where, scale = blur(_part(rng), 5), log_uniform(rng, 3, 40)
    tone, density = spread(np.ones_like(X), colour(rng, 0.04).clip(0.5)), log_uniform(rng, 0.08, 0.6)
    stretch, steady = log_uniform(rng, 0.25, 3), fractal(rng, scale)

    def move(image: Image, strength: float) -> Image:
        cloud = step(0.4 * (steady + strength * fractal(rng, scale, stretch, 0.7)))
        return mix(image, tone, density * where * cloud)

    return move


def sky(rng: Rng) -> Motion:
    """Clouds with ragged edges and grey undersides, before a bright sky."""
    horizon, scale = step(rng.uniform(15, 1.4 * HEIGHT) - Y + 4 * fractal(rng, 20)), log_uniform(rng, 8, 40)
    blue = spread(np.ones_like(X), rng.uniform(0.6, 1) * np.array([rng.uniform(0.5, 0.9), 0.88, 1.05]))
    white, steady = rng.uniform(0.7, 1.2), fractal(rng, scale, 2) - rng.uniform(0, 1.2)
    drift, edge, grey = log_uniform(rng, 0.15, 1.3), log_uniform(rng, 0.5, 3), rng.uniform(0, 0.2)

    def move(image: Image, strength: float) -> Image:
        cloud = steady + strength * drift * fractal(rng, scale, 2)
        return mix(image, mix(blue, spread(white * (1 - grey * cloud.clip(0, 2))), step(edge * cloud)), horizon)

    return move


def machinery(rng: Rng) -> Motion:
    """An escalator, a curtain or a screen: stripes that run through a fixed part of the picture."""
    where, angle, period = region(rng), rng.normal(0, 0.2) + np.pi * int(rng.integers(2)) / 2, log_uniform(rng, 0.8, 15)
    phase = (X * math.sin(angle) + Y * math.cos(angle)) / period + rng.uniform(0, 1.5) * field(rng, 40)
    depth, sharpness, travel = log_uniform(rng, 0.08, 0.6), log_uniform(rng, 0.5, 4), log_uniform(rng, 0.3, 5)

    def move(image: Image, strength: float) -> Image:
        stripes = step(sharpness * np.sin(phase + strength * travel * rng.normal())) - 0.5
        return image * spread(np.exp(depth * where * stripes))

    return move


def turbulence(rng: Rng) -> Motion:
    size, scale = log_uniform(rng, 0.2, 1.5), log_uniform(rng, 4, 25)
    return lambda image, strength: displace(image, *(strength * size * field(rng, scale) for _ in range(2)))


def precipitation(rng: Rng) -> Motion:
    """Many pale streaks of rain, or flakes of snow."""
    snow, count, angle = chance(rng, 0.5), log_uniform(rng, 8, 150), rng.normal(0, 0.3)
    length, opacity = (
        (log_uniform(rng, 0.5, 5), rng.uniform(0.2, 0.8)) if snow else (rng.uniform(5, 25), rng.uniform(0.08, 0.4))
    )
    tone, softness = np.full((HEIGHT, WIDTH, 3), rng.uniform(0.75, 1), np.float32), rng.uniform(0.4, 1)

    def move(image: Image, strength: float) -> Image:
        drops = np.zeros((HEIGHT, WIDTH), np.float32)
        for x, y, size in rng.random((int(count * strength), 3)).tolist():
            start, reach = (int(x * WIDTH), int(y * HEIGHT)), length * (0.5 + size)
            end = int(start[0] + reach * math.sin(angle)), int(start[1] + reach * math.cos(angle))
            cv2.line(drops, start, end, [0.3 + 0.7 * size], 1 + (snow and size > 0.85))
        return mix(image, tone, opacity * blur(drops, softness))

    return move


SCENERY = {
    sky: 0.05,
    foliage: 0.15,
    water: 0.12,
    surf: 0.06,
    swash: 0.06,
    vapour: 0.05,
    machinery: 0.04,
    turbulence: 0.03,
}
"""With the chance of each in a scene."""
WET = {water, surf, swash}
