"""Between pixels and blocks of them, over the last two axes."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.ops.fusion import unfused
from jbgs.ops.unet import fold


def block_sums(
    image: Float[Array, "*plane height width"], size: tuple[int, int]
) -> Float[Array, "*plane rows columns"]:
    """The last blocks may be smaller than `size`."""
    *planes, height, width = image.shape
    padded = jnp.pad(image, [(0, 0)] * len(planes) + [(0, -height % size[0]), (0, -width % size[1])])
    strips = unfused(lambda x: x.reshape(*planes, -1, size[0], x.shape[-1]).sum(axis=-2), padded)
    return strips.reshape(*strips.shape[:-1], -1, size[1]).sum(axis=-1)


def over_pixels(
    blocks: Float[Array, "rows columns"], side: int, shape: tuple[int, ...]
) -> Float[Array, "height width"]:
    """Each pixel gets the value of its block."""
    wide = jnp.repeat(blocks, side, axis=1)[:, : shape[1]]
    return unfused(lambda x: jnp.repeat(x, side, axis=0), wide)[: shape[0]]


def corners(image: Float[Array, "*plane height width"]) -> Float[Array, "4 *plane rows columns"]:
    """The four pixels of each block of 2×2, apart. An odd side repeats its last line."""
    if any(n % 2 for n in image.shape[-2:]):
        image = jnp.pad(image, [(0, 0)] * (image.ndim - 2) + [(0, n % 2) for n in image.shape[-2:]], "edge")
    return unfused(fold, image)


def joined(parts: Float[Array, "4 rows columns"], shape: tuple[int, ...]) -> Float[Array, "height width"]:
    """The inverse of `corners`."""
    _, rows, columns = parts.shape
    image = unfused(lambda x: x.reshape(2, 2, rows, columns).transpose(2, 0, 3, 1), parts)
    return image.reshape(2 * rows, 2 * columns)[: shape[0], : shape[1]]


def mean_of(parts: Float[Array, "4 *rest"]) -> Float[Array, "*rest"]:
    """The picture at half its size, from its `corners`."""
    return sum(jnp.unstack(parts), jnp.zeros(())) / 4
