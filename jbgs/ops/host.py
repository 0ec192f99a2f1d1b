"""Filters in NumPy, for work that is done once and would take longer to compile than to run.

They act on the last two axes, and give what their namesakes in JAX give.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from jbgs.ops.resample import box_filter, gaussian_filter, triangle_filter

Planes = Float[np.ndarray, "... height width"]
_BAND = 80
"""New pixels in one matrix product. Longer ones would mostly multiply by zero."""


@functools.lru_cache(maxsize=128)
def _bands(make: Callable[..., np.ndarray], *arguments: Any) -> list[tuple[np.ndarray, slice]]:
    """A filter's rows in stretches, each with only the old pixels that it reads."""
    matrix, bands = make(*arguments), []
    for rows in np.array_split(matrix, min(-(-max(matrix.shape) // _BAND), len(matrix))):
        read = np.flatnonzero(rows.any(axis=0))
        bands.append((rows[:, read[0] : read[-1] + 1].copy(), slice(read[0], read[-1] + 1)))
    return bands


def _along(axis: int, image: np.ndarray, bands: list[tuple[np.ndarray, slice]]) -> np.ndarray:
    shape, start = list(image.shape), 0
    shape[axis] = sum(len(band) for band, _ in bands)
    result = np.empty(shape, np.float32)
    for band, read in bands:
        written = slice(start, start := start + len(band))
        if axis == -1:
            np.matmul(image[..., read], np.ascontiguousarray(band.T), out=result[..., written])
        else:
            np.matmul(band, image[..., read, :], out=result[..., written, :])
    return result


def resize(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Bilinear, and averaging where it shrinks."""
    image = np.asarray(image, np.float32)
    # Whole rows are quicker to mix, so that is done where the image is larger.
    for axis in (-2, -1) if size[0] < image.shape[-2] else (-1, -2):
        if size[axis] != image.shape[axis]:
            image = _along(axis, image, _bands(triangle_filter, image.shape[axis], size[axis]))
    return image


def _smoothed(image: np.ndarray, make: Callable[..., np.ndarray], reach: float) -> np.ndarray:
    for axis in (-2, -1):
        image = _along(axis, np.asarray(image, np.float32), _bands(make, image.shape[axis], reach))
    return image


def blur(image: Planes, sigma: float) -> Planes:
    """Gaussian blur."""
    return _smoothed(image, gaussian_filter, sigma)


def box_mean(image: Shaped[np.ndarray, "... height width"], radius: int) -> Planes:
    """Mean over the (2·radius + 1)² window around each pixel."""
    return _smoothed(image, box_filter, radius)


def local_max(image: np.ndarray, radius: int = 1) -> np.ndarray:
    """Maximum over the (2·radius + 1)² window around each pixel."""
    for axis in (-2, -1):
        lines, image = image.swapaxes(0, axis), image.copy()
        result = image.swapaxes(0, axis)
        for shift in range(1, radius + 1):
            for target, source in (result[shift:], lines[:-shift]), (result[:-shift], lines[shift:]):
                np.maximum(target, source, out=target)
    return image


def gradient(image: Planes) -> tuple[Planes, Planes]:
    """Central differences down and across."""
    padded = np.pad(image / 2, [(0, 0)] * (image.ndim - 2) + [(1, 1)] * 2, "edge")
    return padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1], padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, which stays as one value, and without NaNs. `np.nanquantile` loops in Python."""
    place = (share * (~np.isnan(values)).sum(axis=-1, keepdims=True)).astype(int)
    return np.take_along_axis(np.sort(values, axis=-1), place, axis=-1)
