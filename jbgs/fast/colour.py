"""Luma and chroma, and changes of light or exposure."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.ops.order import median
from jbgs.ops.resample import gradient

DARK = 0.02
"""Added before taking ratios, so that black is not infinitely sensitive."""
CLIPPED = 0.96
"""A value above this only says that the true one is at least as high."""
Gain = Float[Array, "3 1 1"]


def opponent(image: Float[Array, "*batch 3 height width"]) -> tuple[Array, Array, Array]:
    """Luma, and two axes of chroma."""
    red, green, blue = jnp.unstack(image, axis=-3)
    return (red + green + blue) / 3, (red - green) / 2, (red + green - 2 * blue) / 4


def dimness(luma: Array) -> Float[Array, ""]:
    """Scales fixed tolerances down in a dark scene."""
    return jnp.clip(luma.mean() / 0.3, 0.4, 1)


def exposure_gain(frame: Float[Array, "3 rows columns"], plate: Float[Array, "3 rows columns"]) -> Gain:
    """The factor from plate to frame for each colour, judged where their edges agree. For small images."""
    logs = jnp.log(jnp.maximum(jnp.stack([frame, plate]), 0) + DARK)
    down, across = gradient(logs[:, 0] + logs[:, 1] + logs[:, 2])
    shared = 2 * (down[0] * down[1] + across[0] * across[1])
    agreement = jnp.maximum(shared / (down[0] ** 2 + down[1] ** 2 + across[0] ** 2 + across[1] ** 2 + 0.003), 0) ** 4
    # A little weight everywhere, for scenes without edges.
    weights = (agreement + 0.003).ravel()
    return jnp.exp(jax.vmap(median, (0, None))((logs[0] - logs[1]).reshape(3, -1), weights))[:, None, None]


def expose(image: Array, gain: Array) -> Array:
    """`image` under `gain` times the light."""
    return (image + DARK) * gain - DARK


def expose_like(picture: Array, plate: Array, gain: Array) -> Array:
    """`plate` under the light of `picture`. Where it is clipped, it may stay as bright as the picture."""
    exposed = expose(plate, gain)
    return jnp.clip(jnp.where(plate > CLIPPED, jnp.maximum(exposed, jnp.minimum(picture, plate)), exposed), 0, 1)
