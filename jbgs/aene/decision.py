"""From a frame and its reconstruction to a mask: equations 8 and 9, then closing and opening."""

import chex
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.aene.loss import Images, Maps
from jbgs.ops.pixels import planes
from jbgs.ops.windows import closing, opening
from jbgs.settings import NotNegative, Positive, settings, static


@settings(tag="paper.decision")
class Threshold:
    """The decision of section 3.2."""

    illumination_weight: NotNegative = 96 / 255
    """α₁: the threshold's share of the background's mean brightness."""
    noise_weight: NotNegative = 7.0
    """α₂: the threshold's multiple of the predicted noise."""
    sensitivity: Positive = 1.0
    """Divides the threshold, so that above 1 fainter objects are found."""
    cleanup: NotNegative = static(default=1.0)
    """Scales the radii of the 5×5 closing and the 7×7 opening; 0 turns them off."""


def _grey_levels(x: Array) -> Array:
    return jnp.floor(x * 255) / 255


def threshold(background: Images, noise: Maps, config: Threshold) -> Maps:
    """τ of equation 9. The network's `noise` channel is l̂/3, in whole grey levels as the authors have it."""
    illumination = jnp.abs(background).mean(axis=(-3, -2, -1))[..., None, None]  # (8)
    return config.illumination_weight * illumination + config.noise_weight * 3 * _grey_levels(noise)  # (9)


def score(frames: Images, output: Float[Array, "*batch height width 4"], config: Threshold) -> Maps:
    """The error l of equation 1 over its threshold: above 1 is foreground, before clean-up."""
    chex.assert_type(frames, float)
    red, green, blue = (jnp.abs(x) for x in planes(output[..., :3] - frames))
    error = 3 * _grey_levels((red + green + blue) / 3)
    return config.sensitivity * error / jnp.maximum(threshold(output[..., :3], output[..., 3], config), 1e-6)


def clean_up(mask: Bool[Array, "*batch height width"], config: Threshold) -> Bool[Array, "*batch height width"]:
    """The post-processing of section 3.2."""
    closed = closing(mask, 2 * round(2 * config.cleanup) + 1)
    return opening(closed, 2 * round(3 * config.cleanup) + 1)
