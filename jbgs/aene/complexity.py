"""Telling a simple background from a complex one: section 3.3."""

from typing import Annotated

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jbgs.aene.loss import soft_mask
from jbgs.ops.order import median
from jbgs.ops.pixels import to_unit
from jbgs.settings import Count, NotNegative, Share, Within, settings, static


@settings(tag="paper.complexity")
class ComplexityTest:
    """The test of section 3.3, and the training of a background that it finds complex."""

    after: Share = 0.8
    """N_eval / N_simple: the share of the simple model's training that comes before the test."""
    frames: Count = 480
    """B_eval: the number of backgrounds that the test looks at."""
    threshold: NotNegative = 0.24
    """τ₀: a background that varies by more than this is complex."""
    steps: Count = 24_000
    """N_complex: the least number of steps for the complex model."""
    epochs: Annotated[int, Within(0)] = 20
    """E_complex: its least number of passes over the frames."""
    is_complex: bool | None = static(default=None)
    """States the answer, so that the test is left out."""


def background_variation(
    backgrounds: Shaped[Array, "frame height width 3"], soft_threshold: ArrayLike = 0.25
) -> Float[Array, ""]:
    """Equations 10 to 12: how far backgrounds stray from their temporal median, from 0 to 1."""
    backgrounds = to_unit(backgrounds)
    error = jnp.abs(backgrounds - median(backgrounds)[None]).sum(axis=-1)  # (10)
    return soft_mask(error, soft_threshold).mean()  # (11, 12)
