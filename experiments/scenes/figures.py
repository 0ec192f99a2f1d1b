"""The shapes of things that move. A figure is about 1 high or long, and stands on the origin."""

import math

import numpy as np

from scenes.canvas import Polygon, Rng, chance, log_uniform, outline, rotation

Figure = list[tuple[Polygon, int]]
"""Polygons from back to front, each with the number of its colour."""
COLOURS = 5
_ANGLES = np.linspace(0, 2 * np.pi, 14, endpoint=False)
_CIRCLE = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]


def _ellipse(x: float, y: float, across: float, down: float) -> Polygon:
    return _CIRCLE * (across, down) + (x, y)


def _limb(x: float, y: float, angles: list[float], length: float, widths: tuple[float, float]) -> Polygon:
    """A jointed strip that tapers. An angle of 0 points down."""
    left, right = [], []
    for i, angle in enumerate([*angles, angles[-1]]):
        half, sine, cosine = (
            (widths[0] + (widths[1] - widths[0]) * i / len(angles)) / 2,
            math.sin(angle),
            math.cos(angle),
        )
        left.append((x - half * cosine, y + half * sine))
        right.append((x + half * cosine, y - half * sine))
        x, y = x + sine * length / len(angles), y + cosine * length / len(angles)
    return np.array(left + right[::-1])


def person(rng: Rng) -> Figure:
    girth, stride, lean = rng.uniform(0.17, 0.33), rng.uniform(0, 0.45), rng.normal(0, 0.03)
    parts = []
    for side in (-1, 1):
        leg = [side * stride, side * stride + rng.normal(0, 0.25)]
        parts.append((_limb(side * girth / 5, -0.5, leg, 0.5, (0.55 * girth, 0.07)), 1))
    parts.append((_limb(lean, -0.83, [-lean], rng.uniform(0.36, 0.55), (girth, girth * rng.uniform(0.8, 1.2))), 0))
    for side in (-1, 1):
        arm = side * abs(rng.normal(0.15, 0.3))
        sleeve = _limb(lean + side * girth * 0.4, -0.82, [arm, arm + rng.normal(0, 0.6)], 0.38, (0.08, 0.05))
        parts.append((sleeve, 0 if chance(rng, 0.7) else 2))
    parts += [(_ellipse(lean, -0.9, 0.055, 0.08), 2), (_ellipse(lean + rng.normal(0, 0.015), -0.945, 0.058, 0.05), 3)]
    if chance(rng, 0.4):
        parts.append(
            (outline(rng, 5, 0.2) * rng.uniform(0.1, 0.25) + (rng.normal(0, 0.1), rng.uniform(-0.75, -0.35)), 4)
        )
    return parts


def vehicle(rng: Rng) -> Figure:
    half, waist = rng.uniform(0.3, 0.65), rng.uniform(0.25, 0.45)
    roof, (back, front) = waist + rng.uniform(0.12, 0.35), rng.uniform(0.45, 0.95, 2) * half
    body = [(-half, -0.07), (-half, -0.8 * waist), (-0.9 * half, -waist), (0.9 * half, -waist), (half, -0.7 * waist)]
    cabin = np.array([(-back - 0.08, -waist), (-back + 0.04, -roof), (front - 0.08, -roof), (front + 0.05, -waist)])
    parts = [(_ellipse(side * 0.65 * half, -0.08, 0.09, 0.09), 3) for side in (-1, 1)]
    parts += [(np.array([*body, (half, -0.07)]), 0), (cabin, 0)]
    parts.append(((cabin - cabin.mean(axis=0)) * rng.uniform(0.55, 0.9, 2) + cabin.mean(axis=0), 1))
    parts += [(_ellipse(side * 0.75 * half, -0.6 * waist, 0.06, 0.03), 2) for side in (-1, 1) if chance(rng, 0.6)]
    skew = np.array([[1, rng.normal(0, 0.2)], [rng.normal(0, 0.1), 1]])
    return [(polygon @ skew, paint) for polygon, paint in parts]


def animal(rng: Rng) -> Figure:
    """A body with any of a head, a tail and thin legs: a fish, a mouse, a bird or a spider."""
    long, thick = rng.uniform(0.1, 0.35), log_uniform(rng, 0.04, 0.2)
    parts, thin = [], log_uniform(rng, 0.01, 0.05)
    for _ in range(rng.choice([0, 0, 2, 4, 8])):
        angle = rng.uniform(0, 7) if chance(rng, 0.5) else rng.normal(0, 0.4)
        leg = _limb(
            rng.uniform(-long, long) / 2, 0, [angle, angle + rng.normal(0, 0.5)], rng.uniform(0.2, 0.5), (thin, thin)
        )
        parts.append((leg, 1))
    if chance(rng, 0.7):
        bends = (-np.pi / 2 + np.cumsum(rng.normal(0, 0.3, 4))).tolist()
        parts.append(
            (_limb(-0.7 * long, 0, bends, rng.uniform(0.2, 0.9), (rng.choice([2 * thin, 1.4 * thick]), 0.015)), 3)
        )
    parts.append((_ellipse(0, 0, long, thick), 0))
    if chance(rng, 0.5):
        parts.append((_ellipse(long, -rng.uniform(0, thick), 0.6 * thick, 0.5 * thick), int(rng.integers(2))))
    turn = rotation(rng.uniform(0, 7) if chance(rng, 0.7) else 0)
    return [(polygon @ turn - (0, 0.3), paint) for polygon, paint in parts]


def thing(rng: Rng) -> Figure:
    """A box, a ball, a leaf or anything else, with marks on it."""
    corners = int(rng.choice([4, 4, 6, 10, 20]))
    shape = outline(rng, corners, rng.uniform(0, 1.2) / corners**0.7) * (1, rng.uniform(0.3, 1))
    parts = [(shape, 0)]
    for _ in range(rng.integers(5)):
        mark = outline(rng, int(rng.integers(3, 8)), 0.3) * rng.uniform(0.05, 0.6, 2) + rng.normal(0, 0.13, 2)
        parts.append((mark, int(rng.integers(COLOURS))))
    turn = rotation(rng.uniform(0, 7))
    return [(polygon @ turn - (0, 0.35), paint) for polygon, paint in parts]


def speck(rng: Rng) -> Figure:
    """An insect, a far bird or a meteor."""
    return [(_ellipse(0, 0, 0.5, log_uniform(rng, 0.08, 0.5)) @ rotation(rng.uniform(0, 7)) - (0, 0.3), 0)]


KINDS = {person: 0.33, vehicle: 0.2, animal: 0.15, thing: 0.2, speck: 0.12}
"""With the chance that a scene has mostly this kind."""
