"""The bootstrap loss and the noise loss: equations 1 to 7."""

from functools import reduce

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbgs.ops.pixels import planes
from jbgs.ops.settings import settings, static
from jbgs.ops.windows import box_mean

Images = Float[Array, "*batch height width 3"]
Maps = Float[Array, "*batch height width"]


@settings
class LossSettings:
    beta: float = 6.0
    """β of equation 4. Zero turns the bootstrap weights off."""
    soft_threshold: float = 0.25
    """τ₁ of equation 2."""
    smoothing: float = 3 / 255
    """Width of the quadratic part of each absolute value."""
    window_ratio: int = static(default=75)
    """r: the box of equation 3 has the radius ⌊width / r⌋."""
    least_radius: int = static(default=2)
    """The radius at the paper's smallest frames. With less, single pixels can stay wrong for good."""
    squared: bool = static(default=False)
    """Reconstruct with an unweighted L2 loss, as one ablation of Table 6 does."""


def smooth_abs(x: Array, width: ArrayLike) -> Array:
    """|x|, with a parabola below `width`."""
    slope = jnp.clip(x / width, -1, 1)
    return slope * (x - 0.5 * width * slope)


def soft_mask(error: Maps, soft_threshold: ArrayLike) -> Maps:
    """Equation 2."""
    return jnp.tanh(error / soft_threshold)


def bootstrap_weights(error: Maps, config: LossSettings) -> Maps:
    """Equations 2 to 4. No gradient passes through the result."""
    mask = soft_mask(jax.lax.stop_gradient(error), config.soft_threshold)
    smoothed = box_mean(mask, max(error.shape[-1] // config.window_ratio, config.least_radius))  # (3)
    return jnp.exp(-config.beta * smoothed)  # (4)


def loss(output: Float[Array, "*batch height width 4"], frames: Images, config: LossSettings) -> Float[Array, ""]:
    """Equation 7, for the autoencoder's `output` on `frames`."""
    chex.assert_shape(output, (*frames.shape[:-1], 4))
    chex.assert_type(frames, float)
    *background, noise = planes(output)
    residuals = [estimate - colour for estimate, colour in zip(background, planes(frames), strict=True)]
    error = reduce(jnp.add, (smooth_abs(residual, config.smoothing) for residual in residuals))  # (1)
    weights = bootstrap_weights(error, config)
    reconstruction = sum(residual**2 for residual in residuals) if config.squared else weights * error  # (5)
    noise_error = weights * smooth_abs(noise - jax.lax.stop_gradient(error) / 3, config.smoothing)  # (6)
    return jnp.mean(reconstruction + noise_error)  # (7)
