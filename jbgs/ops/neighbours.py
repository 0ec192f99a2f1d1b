"""What a pixel's neighbours say of a learnt decision about it."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.ops.windows import inner_max, padded

SURE = 4.0
"""The logit from which a decider is taken at its word."""
_REACH = 3


def neighbours_say(logits: Float[Array, "height width"]) -> Float[Array, "height width"]:
    """What to add to each logit.

    An object has a sure core, which carries its holes and its rim. Waves, reflections and noise seldom have one.
    """
    # The margin keeps an object from being joined to the border.
    own = jnp.clip(logits, -2 * SURE, 2 * SURE)
    beside = inner_max(padded(own, (2 * _REACH, 2 * _REACH), -2 * SURE), 1)
    core = inner_max(beside, _REACH - 1)
    closed = -inner_max(-core, _REACH)
    beside, core = (x[n:-n, n:-n] for x, n in ((beside, 2 * _REACH - 1), (core, _REACH)))
    hole, rim, lack_of_core = (jnp.clip(x, 0, SURE) / 2 for x in (closed - own, beside - own, SURE - core))
    return hole + rim / 3 - lack_of_core
