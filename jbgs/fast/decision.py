"""From the decider's logits to scores and masks."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.ops.neighbours import neighbours_say
from jbgs.ops.resample import resize
from jbgs.settings import NotNegative, Within, settings

Plane = Float[Array, "height width"]
NOTHING = -20.0
"""The logit where nothing differs, or nothing can be said."""
_LOGITS_PER_E = 4.0
"""A score of e is this many logits. An error of twice the threshold then reads as 94% sure."""
_SPECK = 5.0
"""The logits that a lone pixel loses at the usual clean-up."""


@settings(tag="fast.decision")
class Decision:
    """How sure the decider must be."""

    sensitivity: Annotated[float, Within(1e-6)] = 1.0
    """Multiplies every score, and so divides the threshold."""
    cleanup: NotNegative = 1.0
    """Scales how much a pixel's surroundings count. With 0, each pixel is decided by its own score."""


def bias(config: Decision) -> Float[Array, ""]:
    """What the sensitivity adds to each logit."""
    return _LOGITS_PER_E * jnp.log(jnp.float32(config.sensitivity))


def score(logits: Plane) -> Plane:
    """Above 1 speaks for foreground."""
    return jnp.exp(logits / _LOGITS_PER_E)


def _gaussian(length: int, sigma: Array) -> Float[Array, "side side"]:
    places = jnp.arange(length, dtype=jnp.float32)
    weights = jnp.exp(-0.5 * ((places[:, None] - places[None]) / sigma) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def speck_penalty(logits: Plane, config: Decision) -> Plane:
    """The logits that a pixel loses if under a sixth of what surrounds it, within 3 × `cleanup` pixels, is marked."""
    height, width = logits.shape
    rows, columns = max(height // 4, 2), max(width // 4, 2)
    cleanup = jnp.float32(config.cleanup)
    sigma = jnp.maximum(0.75 * cleanup, 0.1)
    marked = _gaussian(rows, sigma) @ resize(jax.nn.sigmoid(logits), (rows, columns)) @ _gaussian(columns, sigma).T
    return resize(_SPECK * cleanup**2 * jax.nn.relu(1 - 6 * marked), (height, width))


def cleaned_up(logits: Plane, config: Decision) -> Plane:
    """The logits after specks have lost, and after each pixel has heard its neighbours."""
    return logits - speck_penalty(logits, config) + jnp.minimum(config.cleanup, 1) * neighbours_say(logits)
