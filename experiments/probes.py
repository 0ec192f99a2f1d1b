"""Plain shapes on calm ground, which the generated scenes seldom show."""

import cv2
import numpy as np
from jaxtyping import Float
from scenes.canvas import Image, Plane, Rng, blur, chance
from scenes.clip import Example


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _ground(colours: Float[np.ndarray, "3 height width"], rng: Rng) -> Image:
    """From flat to more colourful than any photograph."""
    if chance(rng, 0.4):
        colours = np.stack([np.roll(x, rng.integers(0, 90, 2), (0, 1)) for x in colours])
    detail = colours - colours.mean(axis=(1, 2), keepdims=True)
    contrast = _log_uniform(rng, 0.003, 0.1) if chance(rng, 0.4) else rng.uniform(0.05, 0.2)
    ground = rng.uniform(0.25, 0.75) + rng.normal(0, 0.03, (3, 1, 1)) + contrast * detail / (detail.std() + 1e-3)
    return np.moveaxis(ground, 0, -1).clip(0.03, 0.97)


def _shape(size: tuple[int, ...], rng: Rng, centre: np.ndarray) -> Plane:
    """A box, an ellipse or a thin line."""
    alpha, kind = np.zeros(size, np.float32), rng.integers(4)
    sides = _log_uniform(rng, 6, 50), rng.uniform(0.5, 3) if kind == 0 else _log_uniform(rng, 3, 40)
    box = tuple(centre.tolist()), sides, rng.uniform(0, 180) if chance(rng, 0.5) else 90.0 * rng.integers(2)
    if kind == 1:
        cv2.ellipse(alpha, box, 1, -1)
    else:
        cv2.fillConvexPoly(alpha, cv2.boxPoints(box).astype(np.int32), 1)
    return blur(alpha, rng.uniform(0.5, 1.3)) if chance(rng, 0.4) else alpha


def _is_a_shadow(alpha: Plane, light: float, texture: float) -> bool:
    """A thin line that dims is more often a leg, and a deep blot on ground without texture a body."""
    is_thin = not cv2.erode(alpha, np.ones((5, 5), np.uint8)).max() > 0.5
    return not is_thin and (light > 0.65 or texture > 3)


def _contrast(picture: Image, other: Image) -> Plane:
    return np.abs(picture - other).max(axis=-1)


def probe(like: Example, rng: Rng) -> Example:
    """Solid, faint and shading shapes on ground that is made from this example's."""
    frame = known = ground = _ground(like.prior[:3], rng)
    size, noise, centre = frame.shape[:2], _log_uniform(rng, 0.002, 0.025), np.zeros(2)
    texture = float(ground[..., 1].std()) / (noise + 0.004)
    objects, ghosts, shadows = np.zeros_like(like.labels)
    for index in range(rng.integers(1, 7)):
        centre = centre + rng.normal(0, 12, 2) if index and chance(rng, 0.5) else rng.uniform(0, size[::-1])
        alpha, kind = _shape(size, rng, centre), rng.choice(4, p=(0.4, 0.15, 0.35, 0.1))
        colour, inside = rng.random(rng.choice((1, 3))), alpha > 0.5 * alpha.max()
        if kind == 3 and not like.is_clean:
            known, ghosts = known + alpha[..., None] * (colour - known), ghosts | inside
            continue
        offset, light = rng.normal(0, 2 * noise + 0.015), rng.uniform(0.4, 0.85)
        frame = frame + alpha[..., None] * ((colour, frame + offset, frame * light, colour)[kind] - frame)
        if kind == 2 and _is_a_shadow(alpha, light, texture):
            shadows |= inside
        elif (_contrast(frame, ground) * inside).max() > 1.5 * noise + 0.012:
            objects |= inside
    stored = (255 * (frame + rng.normal(0, noise, frame.shape)) + 0.5).clip(0, 255).astype(np.uint8)
    deviations = noise * np.exp(rng.normal((-0.4, -0.3, -2), 0.4))
    prior = np.dstack([known, np.broadcast_to(deviations, known.shape)]).transpose(2, 0, 1)
    labels = np.stack([objects, ghosts & ~objects, shadows & ~objects])
    return Example(stored, prior.astype(np.float32), labels, like.is_clean)
