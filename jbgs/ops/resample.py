"""Blurring, resizing and warping over the last two axes."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jbgs.ops.fusion import unfused

Plane = Float[Array, "... height width"]
Homography = Float[Array, "3 3"]
"""Acts on (row, column, 1), measured from the image's centre in units of the frame's longer half side."""


def _gaussian(size: int, new_size: int, sigma: float) -> np.ndarray:
    centres = (np.arange(new_size) + 0.5) * size / new_size - 0.5
    distance = np.abs(np.arange(size)[None] - centres[:, None])
    kernel = np.exp(-0.5 * (distance / sigma) ** 2) * (distance < 4 * sigma + 0.5)
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(image: Plane, sigma: float, size: tuple[int, int] | None = None) -> Array:
    """Gaussian blur, sampled at `size`. Two matrix products: for small images and wide kernels."""
    rows, columns = (
        _gaussian(n, m, sigma) for n, m in zip(image.shape[-2:], size or image.shape[-2:], strict=True)
    )
    return jnp.einsum(
        "ih,...hj->...ij",
        rows,
        jnp.einsum("...hw,wj->...hj", image, columns.T, precision="highest"),
        precision="highest",
    )


def resize(image: Plane, size: tuple[int, int]) -> Array:
    """Bilinear, and averaging where it shrinks."""
    return jax.image.resize(image, (*image.shape[:-2], *size), "linear")


def gradient(image: Plane) -> tuple[Plane, Plane]:
    """Central differences down and across."""
    padded = unfused(lambda x: jnp.pad(x, [(0, 0)] * (image.ndim - 2) + [(1, 1)] * 2, "edge"), image)
    return (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2, (
        padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    ) / 2


def coordinates(size: tuple[int, int], unit: float) -> tuple[Float[Array, "height width"], ...]:
    """Row and column of each pixel from the centre, in multiples of `unit` pixels."""
    axes = ((jnp.arange(n, dtype=jnp.float32) - (n - 1) / 2) / unit for n in size)
    return tuple(jnp.meshgrid(*axes, indexing="ij"))


def transform(homography: Homography, rows: Array, columns: Array) -> tuple[Array, Array]:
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
    channels, height, width = image.shape
    y, x = rows * unit + (height - 1) / 2, columns * unit + (width - 1) / 2
    inside = (y > -0.5) & (y < height - 0.5) & (x > -0.5) & (x < width - 0.5)
    y, x = jnp.clip(jnp.nan_to_num(y), 0, height - 1), jnp.clip(jnp.nan_to_num(x), 0, width - 1)
    top, left = jnp.minimum(jnp.floor(y), height - 2), jnp.minimum(jnp.floor(x), width - 2)

    def interpolate(flat: Array, corner: Array, down: Array, right: Array) -> Array:
        index = corner[None] + (jnp.arange(channels) * height * width)[:, None]
        a, b, c, d = (
            flat.at[index + step].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for step in (0, 1, width, width + 1)
        )
        upper, lower = a + right[None] * (b - a), c + right[None] * (d - c)
        return upper + down[None] * (lower - upper)

    corner = (top * width + left).astype(jnp.int32)
    values = unfused(interpolate, image.ravel(), corner.ravel(), (y - top).ravel(), (x - left).ravel())
    return values.reshape(channels, *rows.shape), inside
