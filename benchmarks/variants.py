"""Labelled videos made harder or different, to show whether a method only fits the originals."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image

Pair = tuple[np.ndarray, np.ndarray]
Variant = Callable[[np.ndarray, np.ndarray, float, np.random.Generator], Pair]
"""Maps a frame and its labels, given the share of the video that has passed."""


def _bytes(image: np.ndarray) -> np.ndarray:
    return image.clip(0, 255).round().astype(np.uint8)


def _window(frame: np.ndarray, labels: np.ndarray, box: tuple[float, ...], zoom: float = 1) -> Pair:
    """The part (left, top, width, height) of a frame, in shares of its size."""
    height, width = labels.shape
    size = round(box[2] * width * zoom), round(box[3] * height * zoom)
    pixels = (
        box[0] * width,
        box[1] * height,
        min(box[0] + box[2], 1) * width,
        min(box[1] + box[3], 1) * height,
    )
    view = Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC, pixels)
    return np.asarray(view), np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST, pixels))


def _recompressed(frame: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "jpeg", quality=25)
    return np.asarray(Image.open(file))


def _lamp(frame: np.ndarray, time: float) -> np.ndarray:
    """Daylight that drops at half time, and a lamp on the left that goes on and off."""
    glow = np.exp(-8 * np.linspace(0, 1, frame.shape[1]) ** 2)[None, :, None]
    return _bytes(frame * (1 if time < 0.5 else 0.6) * (1 + 0.5 * glow * (time * 4 % 1 > 0.6)))


VARIANTS: dict[str, Variant] = {
    "half-size": lambda x, y, t, rng: _window(x, y, (0, 0, 1, 1), 0.5),
    "double-size": lambda x, y, t, rng: _window(x, y, (0, 0, 1, 1), 2),
    "grey": lambda x, y, t, rng: (np.asarray(Image.fromarray(x).convert("L").convert("RGB")), y),
    "noisy": lambda x, y, t, rng: (_bytes(x + 10 * rng.standard_normal(x.shape, np.float32)), y),
    "dark": lambda x, y, t, rng: (_bytes(x * 0.3), y),
    "recompressed": lambda x, y, t, rng: (_recompressed(x), y),
    "light-steps": lambda x, y, t, rng: (_lamp(x, t), y),
    "shake": lambda x, y, t, rng: _window(x, y, (*rng.uniform(0, 0.06, 2), 0.94, 0.94)),
    # Twice there and back, and at each end nothing of the other end is in view.
    "pan": lambda x, y, t, rng: _window(x, y, (0.55 * abs(4 * t % 2 - 1), 0, 0.45, 1)),
}
