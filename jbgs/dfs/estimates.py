"""What both forms of Algorithm 1 share: their result, and their soft threshold."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

Image = Float[Array, "height width"]


class Estimates(NamedTuple):
    """What DFS knows after a frame, in counts. `run` adds a leading axis of frames to each field."""

    background: Float[Array, "*frame height width"]
    """β̃: the background of this frame."""
    foreground: Float[Array, "*frame height width"]
    """φ̃: what the objects add to it. In the adaptive form it is negative where they are darker."""
    predicted_background: Float[Array, "*frame height width"]
    """β̂: the background expected in the next frame."""
    predicted_foreground: Float[Array, "*frame height width"]
    """φ̂: the foreground expected in the next frame."""
    mask: Bool[Array, "*frame height width"]
    """Where this frame shows an object."""
    background_weights: Float[Array, "*frame background_expert"]
    """The weight of each of the background's dynamics. They sum to 1."""
    foreground_weights: Float[Array, "*frame foreground_expert"]
    """The weight of each of the foreground's dynamics. They sum to 1."""


def soft_threshold(x: Float[Array, "*shape"], amount: ArrayLike) -> Float[Array, "*shape"]:
    """Move each value toward 0 by `amount`, and no further than 0."""
    return x - jnp.clip(x, jnp.negative(amount), amount)
