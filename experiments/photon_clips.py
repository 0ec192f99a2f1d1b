"""Short generated clips of photon counts, each with a background such as DFS might have estimated for it."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float
from scenes import figures, surfaces
from scenes.canvas import HEIGHT, WIDTH, Plane, Rng, blur, chance, colour, draw, field, fractal, log_uniform, rotation

FRAMES, SIDE = 36, 64
Film = Float[np.ndarray, "frame side side"]
Picture = Float[np.ndarray, "side side"]
_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32)
_WIDE = np.arange(-3 * SIDE, 3 * SIDE, dtype=np.float32) + 0.5
_TIMES = np.arange(FRAMES, dtype=np.float32)


class Clip(NamedTuple):
    counts: Film
    rates: Film
    objects: Film
    """The share of each pixel that they cover."""
    ghosts: Picture
    background: Picture
    """An estimate, with noise, ghosts and other faults."""
    support: Picture
    """The frames that its noise stands for."""
    standing: Picture
    """How the scene had differed from that estimate for long before the first frame."""
    velocities: Float[np.ndarray, "thing 2"]


class _Thing(NamedTuple):
    paint: Film
    """Times `cover`."""
    cover: Film
    label: Film
    velocity: np.ndarray
    """In the first frame, down and right."""


def _crop(rng: Rng, plane: Plane) -> Picture:
    top, left = rng.integers(HEIGHT - SIDE), rng.integers(WIDTH - SIDE)
    return np.ascontiguousarray(plane[top : top + SIDE, left : left + SIDE], np.float32)


def _sway(rng: Rng, count: int = 1) -> Float[np.ndarray, "frame count"]:
    speeds, phases = rng.uniform(0.05, 0.5, count), rng.uniform(0, 7, count)
    return np.sin(_TIMES[:, None] * speeds + phases).astype(np.float32)


def _path(rng: Rng, size: float) -> Float[np.ndarray, "frame 2"]:
    """It may stand, stop or start, and is in the picture at some time."""
    velocity = log_uniform(rng, 0.15, 5.5) * rotation(rng.uniform(0, 7))[0]
    steps = velocity + np.cumsum(rng.normal(0, 0.03 * np.hypot(*velocity) * rng.random(), (FRAMES, 2)), axis=0)
    if chance(rng, 0.25):
        steps = rng.uniform(0, 0.12) * _sway(rng, 2)
    elif chance(rng, 0.25):
        steps *= (rng.choice([-1, 1]) * (_TIMES - rng.uniform(5, FRAMES - 5)) / 4 + 0.5).clip(0, 1)[:, None]
    places = np.cumsum(steps, axis=0)
    return places - places[rng.integers(12, FRAMES - 8)] + rng.uniform(-size / 5, SIDE + size / 5, 2)


def _body(rng: Rng, brightness: float) -> _Thing:
    """A figure with a texture, which bends as it goes."""
    kind = list(figures.KINDS)[rng.choice(len(figures.KINDS), p=[0.42, 0.25, 0.1, 0.17, 0.06])]
    size = log_uniform(rng, *{figures.person: (14, 92), figures.speck: (3, 14)}.get(kind, (8, 60)))
    tones = [float(colour(rng).mean()) for _ in range(figures.COLOURS)]
    foot = np.array([WIDTH / 2, HEIGHT / 2 + (0.5 if kind is figures.person else 0.3) * size])
    sprite = draw([(polygon * size + foot, (tones[paint], 1, 0)) for polygon, paint in kind(rng)], 3)
    sprite[..., 0] *= brightness * np.exp(rng.uniform(0, 0.35) * fractal(rng, log_uniform(rng, 2, 15)))
    if chance(rng, 0.35):
        lean = np.array([[1, rng.normal(0, 1)], [rng.normal(0, 0.1), rng.uniform(-0.5, 0.3)]])
        shadow = cv2.warpAffine(sprite[..., 1], np.c_[lean, foot - lean @ foot], (WIDTH, HEIGHT))
        sprite[..., 2] = rng.uniform(0.1, 0.5) * blur(shadow, rng.uniform(0.5, 2)) * (1 - sprite[..., 1])
    sprite, path = blur(sprite, rng.uniform(0, 0.6)), _path(rng, size).astype(np.float32)
    bend = rng.uniform(0, 0.04) * size * min(0.2 + float(np.abs(path[-1] - path[0]).max()) / 20, 1)
    waves = [bend * _crop(rng, field(rng, max(size / 2.5, 4))) for _ in range(2)]
    zooms = np.exp(rng.normal(0, 0.003) * (_TIMES - FRAMES / 2), dtype=np.float32)
    frames = []
    for (y, x), zoom, (a, b) in zip(path, zooms, _sway(rng, 2), strict=True):
        rows, columns = zoom * (_Y - y) + HEIGHT / 2 + a / 2 * waves[0], zoom * (_X - x) + WIDTH / 2 + b * waves[1]
        frames.append(cv2.remap(sprite, columns, rows, cv2.INTER_LINEAR))
    paint, cover, shadow = np.moveaxis(np.stack(frames), -1, 0)
    return _Thing(paint, cover + shadow, (3 * cover - 0.9).clip(0, 1), path[1] - path[0])


def _tile(rng: Rng, level: float) -> _Thing:
    """A plain shape with hard edges, which moves by whole pixels."""
    velocity = rng.integers(-1, 2, 2) * rng.choice([0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5])
    path = (_TIMES[:, None] - FRAMES // 2) * velocity + rng.integers(4, SIDE - 4, 2)
    (high, wide), kind = rng.uniform(3, 17, 2), rng.integers(4)
    y, x = _WIDE[:, None], _WIDE[None]
    shape = np.maximum(np.abs(y / high), np.abs(x / wide)) < 1 if kind < 2 else np.hypot(y / high, x / wide) < 1
    if kind == 3:
        shape = (np.hypot(y / high, 3 * x / wide) < 1) | (np.abs(3 * y / high + x / wide) + np.abs(x / wide) ** 4 < 1)
    cover = np.stack([shape[i : i + SIDE, j : j + SIDE] for i, j in 3 * SIDE - path.astype(int)]).astype(np.float32)
    return _Thing(level * cover, cover, cover, velocity)


def _source(rng: Rng, level: float) -> _Thing:
    """It stays in place and adds light: on and off, or in spikes that decay."""
    (y, x), radius = rng.uniform(0, SIDE, 2), log_uniform(rng, 1.5, 11)
    distance = np.hypot((_Y - y) * rng.uniform(0.7, 1.3), _X - x) / radius
    profile = (distance < 1) if chance(rng, 0.5) else 2 ** -(distance ** rng.uniform(2, 5))
    period = log_uniform(rng, 4, 60)
    phase = (_TIMES + rng.uniform(0, period)) % period
    glow = phase < period * rng.uniform(0.15, 0.6) if chance(rng, 0.6) else np.exp(-phase / period * rng.uniform(3, 8))
    label = (10 * profile - 3.5).clip(0, 1)[None] * (8 * glow - 1.2).clip(0, 1)[:, None, None]
    paint = (level * glow[:, None, None] * profile[None]).astype(np.float32)
    return _Thing(paint, np.zeros_like(paint), label.astype(np.float32), np.ones(2))


def _thing(rng: Rng, mean: float, is_dark_field: bool, sources: float = 0.1) -> _Thing:
    bright = mean * (log_uniform(rng, 3, 60) if is_dark_field else log_uniform(rng, 1.6, 6))
    if chance(rng, 0.5 if is_dark_field else sources):
        return _source(rng, bright - mean)
    if chance(rng, 0.27):
        return _tile(rng, bright if is_dark_field or chance(rng, 0.5) else mean * rng.uniform(0, 0.5))
    return _body(rng, 3 * bright if is_dark_field else log_uniform(rng, 0.6, 1.3))


def _unrest(rng: Rng, plate: Picture) -> Film:
    """What changes without an object: leaves, a camera that was not quite followed, and the light."""
    film = np.repeat(plate[None], FRAMES, axis=0)
    if chance(rng, 0.45):
        down, across = (np.full_like(plate, log_uniform(rng, 0.05, 0.5)) for _ in range(2))
        moves = rng.normal(size=(FRAMES, 2)) * rng.random() + rng.normal(size=2) * rng.random()
        if chance(rng, 0.45):
            where = log_uniform(rng, 0.3, 2) * (_crop(rng, field(rng, 50)) + 0.3).clip(0, 1)
            down, across, moves = *(where * _crop(rng, field(rng, rng.uniform(3, 20))) for _ in range(2)), _sway(rng, 2)
        maps = ((_X + a * across, _Y + b * down) for a, b in moves.tolist())
        film = np.stack([cv2.remap(plate, *x, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT) for x in maps]).clip(0)
    shading = log_uniform(rng, 0.005, 0.1) * _crop(rng, field(rng, log_uniform(rng, 20, 90)))
    return film * np.exp(shading[None] * (1 + rng.random() * _sway(rng)[..., None]))


def _support(rng: Rng) -> Picture:
    support = np.full((SIDE, SIDE), log_uniform(rng, 1, 50) if chance(rng, 0.15) else rng.uniform(50, 400))
    if chance(rng, 0.1):
        support = np.minimum(support, 1 + _X / log_uniform(rng, 0.2, 3))
    if chance(rng, 0.12):
        support = np.where(_crop(rng, field(rng, 20)) > 0.8, log_uniform(rng, 2, 30), support)
    return support.astype(np.float32)


def generate(rng: Rng) -> Clip:
    plate = _crop(rng, surfaces.backdrop(rng).mean(axis=2)).clip(0) + np.float32(log_uniform(rng, 0.008, 0.15))
    mean, is_dark_field, support = float(plate.mean()), chance(rng, 0.1), _support(rng)
    rates, estimate = _unrest(rng, plate), blur(plate, rng.uniform(0.3, 0.8) if chance(rng, 0.2) else 0)
    objects, ghosts, standing, velocities = np.zeros_like(rates), np.zeros_like(plate), np.zeros_like(plate), []
    for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 4])):
        paint, cover, label, velocity = _thing(rng, mean, is_dark_field)
        if np.abs(velocity).max() < 0.15:
            standing = standing + paint[0] - cover[0] * plate
            # A background soaks up some of what stands before it.
            estimate = estimate + rng.uniform(-0.4, 0.3, 1).clip(0).item() * (paint[0] - cover[0] * plate)
        rates, objects = rates * (1 - cover) + paint, np.maximum(objects, label)
        velocities.append(velocity)
    if chance(rng, 0.35):
        paint, cover, label, _ = _thing(rng, mean, is_dark_field, 0.25)
        first = int(label.sum(axis=(1, 2)).argmax())
        times = slice(first, first + rng.choice([1, 1, 1, 3, 8]))
        stain = min(rng.uniform(0.5, 2), 1) * (paint[times].mean(axis=0) - cover[times].mean(axis=0) * estimate)
        # Parts of it may have gone already, and what is left may rest on few frames.
        left = (3 * _crop(rng, field(rng, log_uniform(rng, 3, 25))) + (1 if chance(rng, 0.3) else 20)).clip(0, 1)
        estimate, ghosts = estimate + left * stain, left * (2 * label[times].mean(axis=0)).clip(0, 1)
        if chance(rng, 0.4):
            support = np.where(blur(ghosts, 2) > 0.1, support.clip(max=log_uniform(rng, 2, 30)), support)
    light = log_uniform(rng, 0.6, 30) if chance(rng, 0.7) else log_uniform(rng, 0.15, 400)
    scale = np.float32(light / np.sqrt(0.4 * mean) * (0.1 if is_dark_field else 1))
    rates, estimate = (scale * rates).clip(0), (scale * estimate).clip(0)
    grain = blur(rng.standard_normal((SIDE, SIDE), np.float32), rng.uniform(0.3, 0.7))
    background = (estimate + rng.uniform(0.8, 1.5) * grain * np.sqrt(estimate / support)).clip(0)
    counts = rng.poisson(rates).astype(np.float32)
    standing = scale * (standing + plate) - background
    return Clip(counts, rates, objects, ghosts, background, support, standing, np.reshape(velocities, (-1, 2)))
