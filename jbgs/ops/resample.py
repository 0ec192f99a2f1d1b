"""Blurring, resizing and warping over the last two axes."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jbgs.ops.fusion import transposed, unfused
from jbgs.ops.gather import take_unchecked
from jbgs.ops.raster import Raster

Image = TypeVar("Image", Array, np.ndarray)
Plane = Float[Array, "... height width"]
Homography = Float[Array, "3 3"]
"""Acts on (row, column, 1), measured from the image's centre in units of the frame's longer half side."""
_CHEAP_PRODUCT = 1_000_000
"""A matrix product of fewer multiplications is not worth the compilation of a loop in its place."""


def _filter(size: int, new_size: int, kernel: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The matrix that samples an axis anew, with weights that are a function of distance in old pixels."""
    centres = (np.arange(new_size) + 0.5) * size / new_size - 0.5
    weights = kernel(np.abs(np.arange(size)[None] - centres[:, None]))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _gaussian(size: int, new_size: int, sigma: float) -> np.ndarray:
    return _filter(size, new_size, lambda d: np.exp(-0.5 * (d / sigma) ** 2) * (d < 4 * sigma + 0.5))


def gaussian_filter(size: int, sigma: float) -> np.ndarray:
    """The matrix that blurs an axis."""
    return _gaussian(size, size, sigma)


def box_filter(size: int, radius: int) -> np.ndarray:
    """The matrix that averages an axis within a radius."""
    return _filter(size, size, lambda d: d <= radius)


def triangle_filter(size: int, new_size: int) -> np.ndarray:
    """The matrix that resizes an axis."""
    return _filter(size, new_size, lambda d: np.maximum(1 - d / max(size / new_size, 1), 0))


def _down_columns(matrix: np.ndarray, image: Array) -> Array:
    # A batched product leaves the axes in order; a plain one would be followed by a transposition.
    return jnp.matmul(jnp.broadcast_to(matrix, (*image.shape[:-2], *matrix.shape)), image, precision="highest")


def _along_rows(matrix: np.ndarray, image: Array) -> Array:
    return jnp.einsum("...w,wj->...j", image, matrix.T, precision="highest")


def blur(image: Plane, sigma: float, size: tuple[int, int] | None = None) -> Array:
    """Gaussian blur, sampled at `size`. Two matrix products: for small images and wide kernels."""
    rows, columns = (_gaussian(n, m, sigma) for n, m in zip(image.shape[-2:], size or image.shape[-2:], strict=True))
    return _down_columns(rows, _along_rows(columns, image))


def _taps(matrix: np.ndarray) -> tuple[Int[np.ndarray, "new tap"], Float[np.ndarray, "new tap"]]:
    """The few old pixels that each new one is made of, and their weights."""
    count = int((matrix > 0).sum(axis=1).max())
    read = np.minimum((matrix > 0).argmax(axis=1), matrix.shape[1] - count)[:, None] + np.arange(count)
    return read.astype(np.int32), np.take_along_axis(matrix, read, axis=1)


def _blend_rows(matrix: np.ndarray, image: Array) -> Array:
    """`_down_columns` for a filter with few weights in each row."""
    (read, weights), (height, width) = _taps(matrix), image.shape[-2:]
    first = np.arange(0, image.size // width, height, dtype=np.int32)[:, None, None]
    rows, weights = (first + read).reshape(-1, read.shape[1]), np.tile(weights, (len(first), 1))

    def blend(lines: Array) -> Array:
        terms = (x[:, None] * take_unchecked(lines, i) for x, i in zip(weights.T, rows.T, strict=True))
        return functools.reduce(jnp.add, terms)

    return unfused(blend, image.reshape(-1, width)).reshape(*image.shape[:-2], -1, width)


def _blend_columns(matrix: np.ndarray, image: Array) -> Array:
    """`_along_rows` for a filter with few weights in each row."""
    read, weights = _taps(matrix)

    def blend(lines: Array) -> Array:
        terms = (x[:, None] * take_unchecked(lines, (slice(None), i)).T for x, i in zip(weights.T, read.T, strict=True))
        return functools.reduce(jnp.add, terms)

    # XLA gathers columns into rows. Left like that, they would slow all that reads them.
    columns = unfused(blend, image.reshape(-1, image.shape[-1]))
    return transposed(columns, (1, 0)).reshape(*image.shape[:-1], -1)


def resize(image: Plane, size: tuple[int, int]) -> Array:
    """Bilinear, and averaging where it shrinks: `jax.image.resize`, without most of its products by zero."""
    height, width = image.shape[-2:]
    if size[0] < height:
        image = (_blend_rows if height < 6 * size[0] else _down_columns)(triangle_filter(height, size[0]), image)
    if size[1] != width:
        is_sparse = width < 10 * size[1] and size[1] * image.size > _CHEAP_PRODUCT
        image = (_blend_columns if is_sparse else _along_rows)(triangle_filter(width, size[1]), image)
    return _blend_rows(triangle_filter(height, size[0]), image) if size[0] > height else image


def nearest[Image: (Array, np.ndarray)](image: Image, size: Sequence[int]) -> Image:
    """At another size, with pixels repeated or left out."""
    for axis in (-2, -1):
        if size[axis] != image.shape[axis]:
            image = image.take(np.arange(size[axis]) * image.shape[axis] // size[axis], axis=axis, mode="clip")
    return image


def gradient(image: Plane) -> tuple[Plane, Plane]:
    """Central differences down and across."""
    padded = unfused(lambda x: jnp.pad(x, [(0, 0)] * (image.ndim - 2) + [(1, 1)] * 2, "edge"), image)
    return (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2, (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) / 2


def coordinates(size: tuple[int, int], unit: float) -> tuple[Float[Array, "height width"], ...]:
    """Row and column of each pixel from the centre, in multiples of `unit` pixels."""
    axes = ((jnp.arange(n, dtype=jnp.float32) - (n - 1) / 2) / unit for n in size)
    return tuple(jnp.meshgrid(*axes, indexing="ij"))


def transform(homography: Homography, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Where a homography takes these coordinates."""
    y, x, w = (line[0] * rows + line[1] * columns + line[2] for line in homography)
    w = jnp.maximum(w, 1e-3)
    return y / w, x / w


def sample(
    image: Float[Array, "channel height width"],
    rows: Float[Array, "*points"],
    columns: Float[Array, "*points"],
    unit: float,
) -> tuple[Float[Array, "channel *points"], Bool[Array, "*points"]]:
    """Bilinear values at coordinates from the centre, and which of them lie inside the image."""
    return Raster.of_planes(image, (unit, unit)).at(rows, columns)
