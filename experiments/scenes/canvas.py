"""The canvas, and the random fields and shapes that everything is drawn from."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

HEIGHT, WIDTH = 96, 128
Rng = np.random.Generator
Plane = Float[np.ndarray, "height width"]
Image = Float[np.ndarray, "height width 3"]
Colour = Float[np.ndarray, "3"]
Polygon = Float[np.ndarray, "corner 2"]
"""Columns, then rows."""
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
_WHITE = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)


def chance(rng: Rng, probability: float) -> bool:
    return rng.random() < probability


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def white_noise(rng: Rng, rows: int = HEIGHT, columns: int = WIDTH) -> Plane:
    top, left = rng.integers(len(_WHITE) - rows), rng.integers(len(_WHITE) - columns)
    return _WHITE[top : top + rows, left : left + columns]


def field(rng: Rng, scale: float, stretch: float = 1.0) -> Plane:
    """Noise of about unit deviation, whose features are `scale` pixels high and `stretch` times as wide."""
    rows, columns = (math.ceil(n / max(s, 1)) + 3 for n, s in ((HEIGHT, scale), (WIDTH, scale * stretch)))
    grown = cv2.resize(white_noise(rng, rows, columns), (WIDTH + 16, HEIGHT + 16), interpolation=cv2.INTER_CUBIC)
    top, left = rng.integers(16, size=2)
    return grown[top : top + HEIGHT, left : left + WIDTH]


def fractal(rng: Rng, scale: float, stretch: float = 1.0, roughness: float = 0.55) -> Plane:
    return 0.85 * sum((roughness**i * field(rng, scale / 2.5**i, stretch) for i in range(3)), np.zeros_like(X))


def step(x: np.ndarray) -> np.ndarray:
    """From 0 to 1, as `x` goes from -1/2 to 1/2."""
    return (x + 0.5).clip(0, 1)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.25 else image


def spread(plane: Plane, colour: Colour | None = None) -> Image:
    """A plane in three channels, each times its part of `colour`."""
    return cv2.merge([plane] * 3 if colour is None else [plane * float(part) for part in colour])


def mix(below: Image, above: Image, alpha: Plane) -> Image:
    alpha = np.ascontiguousarray(alpha, np.float32)
    return cv2.blendLinear(below, above, 1 - alpha, alpha)


def displace(image: np.ndarray, down: Plane, across: Plane) -> np.ndarray:
    return cv2.remap(image, X + across, Y + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def colour(rng: Rng, saturation: float = 0.15) -> Colour:
    """Most things are nearly grey."""
    level = log_uniform(rng, 0.04, 0.5) if chance(rng, 0.3) else rng.uniform(0.15, 0.9)
    return (level * np.exp(rng.normal(size=3) * rng.exponential(saturation))).clip(0, 1).astype(np.float32)


def rotation(angle: float) -> Float[np.ndarray, "2 2"]:
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def outline(rng: Rng, corners: int, irregularity: float) -> Polygon:
    """A polygon around the origin, about 1 across."""
    angles = (np.arange(corners) + rng.uniform(-0.35, 0.35, corners)) * 2 * np.pi / corners
    radii = 0.5 * np.exp(irregularity * rng.normal(size=corners))
    return np.c_[radii * np.cos(angles), radii * np.sin(angles)]


def anywhere(rng: Rng) -> Float[np.ndarray, "2"]:
    return rng.random(2) * (WIDTH, HEIGHT)


def draw(parts: Sequence[tuple[Polygon, tuple[float, ...]]], channels: int) -> np.ndarray:
    """Antialiased polygons with values from 0 to 1, the later over the earlier."""
    fine = np.zeros((2 * HEIGHT, 2 * WIDTH, channels), np.uint8)
    for polygon, values in parts:
        corners = (32 * polygon + 8).astype(np.int32)
        cv2.fillPoly(fine, [corners], [255 * float(value) for value in values], shift=4)
    return cv2.resize(fine, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)


def region(rng: Rng) -> Plane:
    """A part of the picture: beyond a line, within a polygon, or with a ragged border."""
    kind, (x, y) = rng.integers(3), anywhere(rng).tolist()
    if kind == 0:
        angle = rng.normal(0, 0.3) + np.pi * rng.integers(4) / 2
        return step((X - x) * math.sin(angle) + (Y - y) * math.cos(angle))
    if kind == 1:
        return draw([(outline(rng, int(rng.integers(3, 7)), 0.3) * rng.uniform(40, 140, 2) + (x, y), (1,))], 1)
    return step(8 * (fractal(rng, rng.uniform(25, 70)) + rng.uniform(-0.6, 0.8)))
