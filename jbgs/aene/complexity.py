"""Telling a simple background from a complex one: section 3.3."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbgs.aene.loss import soft_mask
from jbgs.ops.order import median
from jbgs.ops.pixels import to_unit
from jbgs.ops.settings import settings


@settings
class ComplexityTest:
    after: float = 0.8
    """N_eval / N_simple: the share of the simple model's training that comes before the test."""
    frames: int = 480
    """B_eval."""
    threshold: float = 0.24
    """τ₀."""
    steps: int = 24_000
    """N_complex."""
    epochs: int = 20
    """E_complex."""


def background_variation(
    backgrounds: Float[ArrayLike, "frame height width 3"], soft_threshold: ArrayLike = 0.25
) -> Float[Array, ""]:
    """Equations 10 to 12: how far backgrounds stray from their temporal median, from 0 to 1."""
    backgrounds = to_unit(backgrounds)
    error = jnp.abs(backgrounds - median(backgrounds)[None]).sum(axis=-1)  # (10)
    return soft_mask(error, soft_threshold).mean()  # (11, 12)
