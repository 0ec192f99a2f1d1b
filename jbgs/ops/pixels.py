"""The value range of images: floats from 0 to 1, or uint8 from 0 to 255."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, UInt8

from jbgs.ops.fusion import unfused


def to_unit(image: ArrayLike) -> Float[Array, "..."]:
    """An image as floats from 0 to 1."""
    image = jnp.asarray(image)
    if image.dtype == jnp.uint8:
        return image.astype(jnp.float32) / 255
    if not jnp.issubdtype(image.dtype, jnp.floating):
        raise TypeError(f"Images must be uint8, or floats from 0 to 1, not {image.dtype}.")
    return image


def to_bytes(image: Float[Array, "..."]) -> UInt8[Array, "..."]:
    """An image of floats from 0 to 1 as uint8."""
    return jnp.round(jnp.clip(image, 0, 1) * 255).astype(jnp.uint8)


def planes(image: Float[Array, "*batch height width channel"]) -> list[Float[Array, "*batch height width"]]:
    """The channels apart. Arithmetic on three or four interleaved channels does not vectorise on a CPU."""
    return unfused(lambda x: list(jnp.unstack(x, axis=-1)), image)
