"""From the decider's two outputs to one logit for each pixel, with outlines on the very pixel."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.fast.colour import opponent
from jbgs.fast.plate import Prior
from jbgs.ops.fusion import unfused
from jbgs.ops.resample import blur, resize
from jbgs.ops.windows import local_max

Plane = Float[Array, "height width"]
_RARITY = 6.0
"""By this many logits, ghosts are rarer in a cleaned plate than in training."""
_EMPTY = 0.15
"""A pixel with less than this share of the largest change next to it lies outside the object."""
_RIM, _SURE = 2.0, 4.0
"""A pixel with more gains this many logits next to one that is this sure, as the rim or the corner of an object."""
_DEVIATIONS = 4
"""Only a pixel that differs by more than this many is sure to have changed."""


def join_false_ghosts(objects: Plane, ghosts: Plane) -> Plane:
    """Where an object hides an edge of the background, the decider may see a ghost. A true one is alone and clear."""
    size = objects.shape[0], objects.shape[1]
    marked = resize((objects > 0).astype(jnp.float32), (max(size[0] // 4, 2), max(size[1] // 4, 2)))
    # About the logit of either, without an exponential.
    either = jnp.maximum(objects, ghosts) + jax.nn.relu(0.7 - 0.35 * jnp.abs(objects - ghosts))
    is_near, alone = resize(blur(marked, 3.0), size) > 0.06, jnp.minimum(either, objects + _RARITY)
    return unfused(lambda near, a, b: jnp.where(near, a, b), is_near, either, alone)


def snap(logits: Plane, picture: Float[Array, "3 height width"], prior: Prior) -> Plane:
    """The decider works on blocks, so it can miss an edge by a pixel."""
    luma, u, v = opponent(picture - prior[:3])
    change, noise = jnp.abs(luma) + jnp.abs(u) + jnp.abs(v), _DEVIATIONS * (prior[3] + prior[4] + 1 / 255)
    largest, outside, inside = local_max(jnp.stack([change, -logits, logits]), 1)
    is_empty = (largest > 1.5 * noise) & (change < jnp.minimum(_EMPTY * largest, noise)) & (outside > 0)
    return jnp.where(is_empty, -outside, logits + _RIM * jnp.clip(inside / _SURE, 0, 1) * (change > _EMPTY * largest))
