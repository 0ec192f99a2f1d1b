"""Generated scenes whose truth is known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8

Picture = Float[np.ndarray, "height width"]


def landscape(size: tuple[int, int], seed: int = 0) -> Picture:
    """A periodic picture from 0 to 1 with the statistics of a photograph: patches, edges and fine texture."""
    rng = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.fftfreq(size[1])[None])

    def field(slope: float) -> Picture:
        values = np.fft.ifft2(np.fft.fft2(rng.normal(size=size)) / (frequency + 0.02) ** slope).real
        return (values - values.mean()) / values.std()

    picture = np.tanh(6 * field(2.6)) + 0.6 * np.tanh(6 * field(2.3)) + 0.35 * field(1.5)
    return (picture - picture.min()) / np.ptp(picture)


def shifted(picture: Picture, down: float, right: float) -> Picture:
    """A periodic picture moved by any part of a pixel."""
    phase = down * np.fft.fftfreq(picture.shape[0])[:, None] + right * np.fft.fftfreq(picture.shape[1])[None]
    return np.fft.ifft2(np.fft.fft2(picture) * np.exp(-2j * np.pi * phase)).real


def aeroplane(size: tuple[int, int]) -> Bool[np.ndarray, "height width"]:
    """A fuselage, wings and a tail, centred on pixel (0, 0) of a periodic frame."""
    y, x = np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in size), indexing="ij")
    wings = (np.abs(y) <= 12) & (np.abs(x - 3 + 0.35 * np.abs(y)) <= 5 - 0.15 * np.abs(y))
    return ((x / 16) ** 2 + (y / 5) ** 2 <= 1) | wings | ((np.abs(x + 13) <= 2) & (np.abs(y) <= 7))


class PhotonScene(NamedTuple):
    """Photon counts, with the rates that they were drawn from, those without the object, and its masks."""

    counts: Float[np.ndarray, "frame height width"]
    rates: Float[np.ndarray, "frame height width"]
    backgrounds: Float[np.ndarray, "frame height width"]
    masks: Bool[np.ndarray, "frame height width"]


def photon_scene(frames: int = 1000, size: tuple[int, int] = (150, 150), seed: int = 0) -> PhotonScene:
    """Section 5 of the DFS paper, with periodic borders.

    A background of 0.3 to 2.8 counts drifts up and left by 1/50 pixel a frame. An object of 5 counts flies
    up and right, and from half time down and right.
    """
    picture, shape = 0.3 + 2.5 * landscape(size, seed), aeroplane(size)
    backgrounds = np.stack([shifted(picture, -t / 50, -t / 50) for t in range(frames)]).clip(0).astype(np.float32)
    places = ((size[0] // 6 + abs(t - frames // 2), size[1] // 8 + t) for t in range(frames))
    masks = np.stack([np.roll(shape, place, (0, 1)) for place in places])
    rates = np.where(masks, np.float32(5), backgrounds)
    return PhotonScene(np.random.default_rng(seed).poisson(rates).astype(np.float32), rates, backgrounds, masks)


def street(
    frames: int = 120, size: tuple[int, int] = (120, 160), seed: int = 0
) -> Iterator[tuple[UInt8[np.ndarray, "height width 3"], Bool[np.ndarray, "height width"]]]:
    """Frames and masks of three coloured shapes that cross a scene with changing light and flickering water."""
    rng, (height, width) = np.random.default_rng(seed), size
    y, x = np.mgrid[:height, :width] / np.array(size)[:, None, None]
    water = (y > 0.72 + 0.04 * np.sin(9 * x))[..., None]
    ground = np.where(water, [0.25, 0.42, 0.62], [0.52, 0.56, 0.38]) * (0.65 + 0.6 * landscape(size, seed)[..., None])
    shapes = (
        (0.2, 1.3, 0.1, [0.85, 0.15, 0.1]),
        (0.5, -1.0, 0.3, [0.1, 0.1, 0.25]),
        (0.85, 0.8, 0.6, [0.95, 0.8, 0.2]),
    )
    for t in np.arange(frames) / frames:
        image, mask = ground * (1 + 0.15 * water * rng.normal(size=(height, width, 1))), np.zeros(size, bool)
        for row, speed, start, colour in shapes:
            column = (start + 1.4 * speed * t) % 1.4 - 0.2
            inside = ((x - column) / 0.09) ** 4 + ((y - row) / 0.08) ** 4 < 1
            image[inside] = colour
            mask |= inside
        image = image * (0.95 + 0.1 * np.sin(5 * t)) + rng.normal(0, 0.008, image.shape)
        yield np.rint(255 * image.clip(0, 1)).astype(np.uint8), mask
