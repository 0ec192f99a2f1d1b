"""How much noise the coming frame will have, and how far a step may therefore go."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.dfs.adaptive.config import Adaptive
from jbgs.dfs.estimates import Image

LEAST_LIGHT = 1e-3
"""Counts a pixel. It keeps the variances of a black scene above 0."""
STRAY_LIGHT = 0.2
"""The share of the mean light that every variance has on top, as a dark pixel's own rate is known too poorly."""
STEP_GROWTH = 2 / 5
"""A mean of n frames has a variance of 1/(n·light), and a squared bias that grows as n^1.5 at a moving edge."""
STEP_RANGE = 0.02, 0.6
"""Below it the foreground would lag for seconds, and above it the experts' motions would no longer differ."""
SPIKE_RATIO, SPIKE_DEVIATIONS = 2.0, 6.0
"""A spike exceeds this multiple of what is usual by this many deviations."""


class Noise(NamedTuple):
    light: Float[Array, ""]
    """The background's mean."""
    variance: Image
    """Of the counts, where there is no object."""
    step_size: Image
    """The foreground's η."""
    deviation: Image
    """Of the foreground's running mean, where there is no object."""


def depth(image: Image) -> Image:
    """Each pixel's distance from the border."""
    rows, columns = (jnp.minimum(jnp.arange(n), jnp.arange(n)[::-1]).astype(image.dtype) for n in image.shape)
    return jnp.minimum(rows[:, None], columns[None])


def expected_noise(beta: Image, support: Image, light: Float[Array, ""], config: Adaptive) -> Noise:
    """For a background that is the mean of `support` frames."""
    light = jnp.maximum(light, LEAST_LIGHT)
    variance = beta + STRAY_LIGHT * light
    # What has just entered the frame has been seen about once for each pixel of its depth.
    size = jnp.maximum(jnp.clip(config.step_size * light**STEP_GROWTH, *STEP_RANGE), 1 / (2 + depth(beta)))
    return Noise(light, variance, size, jnp.sqrt(variance * (size / (2 - size) + 1 / jnp.maximum(support, 1))))


def without_spikes(counts: Image, expected: Image) -> Image:
    """Cap a pixel that is far above both its prediction and all its neighbours: a hot pixel or a cosmic ray."""
    padded = jnp.pad(counts, 1)
    around = jnp.maximum(
        jnp.maximum(padded[:-2, 1:-1], padded[2:, 1:-1]), jnp.maximum(padded[1:-1, :-2], padded[1:-1, 2:])
    )
    usual = jnp.maximum(around, expected)
    return jnp.where(counts > SPIKE_RATIO * usual + SPIKE_DEVIATIONS * jnp.sqrt(usual + 1), usual, counts)
