"""Luma and chroma, and changes of light or exposure."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs.ops.order import median
from jbgs.ops.resample import Image, gradient

DARK = 0.02
"""Added before taking ratios, so that black is not infinitely sensitive."""
CLIPPED = 0.96
"""A value above this only says that the true one is at least as high."""
GREEN = 1
"""The channel that stands for all where one is enough."""
Gain = Float[Array, "3 1 1"]


def opponent(image: Float[Array, "*batch 3 height width"]) -> tuple[Array, Array, Array]:
    """Luma, and two axes of chroma."""
    red, green, blue = jnp.unstack(image, axis=-3)
    return (red + green + blue) / 3, (red - green) / 2, (red + green - 2 * blue) / 4


OPPONENT = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]], np.float32) / np.array([[3], [2], [4]], np.float32)
"""`opponent` as a matrix."""


def gain_weights(down: Image, across: Image, other_down: Image, other_across: Image) -> Image:
    """How much each place says of exposure, from the slopes of two log pictures: most where their edges agree."""
    shared = 2 * (down * other_down + across * other_across)
    agreement = (shared / (down**2 + other_down**2 + across**2 + other_across**2 + 0.003)).clip(0)
    # A little weight everywhere, for scenes without edges.
    return (agreement**2) ** 2 + 0.003


def exposure_gain(frame: Float[Array, "3 rows columns"], plate: Float[Array, "3 rows columns"]) -> Gain:
    """The factor from plate to frame for each colour, judged where their edges agree. For small images."""
    logs = jnp.log(jnp.maximum(jnp.stack([frame, plate]), 0) + DARK)
    down, across = gradient(logs[:, 0] + logs[:, 1] + logs[:, 2])
    weights = gain_weights(down[0], across[0], down[1], across[1]).ravel()
    return jnp.exp(jax.vmap(median, (0, None))((logs[0] - logs[1]).reshape(3, -1), weights))[:, None, None]


def expose(image: Image, gain: Image) -> Image:
    """`image` under `gain` times the light."""
    return (image + DARK) * gain - DARK


def expose_like(picture: Array, plate: Array, gain: Array) -> Array:
    """`plate` under the light of `picture`. Where it is clipped, it may stay as bright as the picture."""
    exposed = expose(plate, gain)
    return jnp.clip(jnp.where(plate > CLIPPED, jnp.maximum(exposed, jnp.minimum(picture, plate)), exposed), 0, 1)
