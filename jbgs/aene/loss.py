"""The bootstrap loss and the noise loss: equations 1 to 7."""

from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jbgs.ops.pixels import planes, to_unit
from jbgs.ops.windows import box_mean
from jbgs.settings import Count, NotNegative, Positive, Within, settings, static

Images = Float[Array, "*batch height width 3"]
Output = Float[Array, "*batch height width 4"]
Maps = Float[Array, "*batch height width"]


@settings(tag="paper.loss")
class LossSettings:
    """The loss of section 3.1."""

    beta: NotNegative = 6.0
    """β of equation 4. Zero turns the bootstrap weights off."""
    soft_threshold: Positive = 0.25
    """τ₁ of equation 2: the error at which a pixel counts mostly as foreground."""
    smoothing: Positive = 3 / 255
    """The width of the quadratic part of each absolute value."""
    window_ratio: Count = static(default=75)
    """r: the box of equation 3 has the radius ⌊width / r⌋."""
    least_radius: Annotated[int, Within(0)] = static(default=2)
    """The radius at the paper's smallest frames. With less, single pixels can stay wrong for good."""
    squared: bool = static(default=False)
    """Reconstruct with an unweighted L2 loss, as one ablation of Table 6 does."""
    function: Callable[..., Any] | None = static(default=None)
    """Your own loss to train with, which has the arguments of `jbgs.loss`. It returns a scalar, or a pair of that and
    a dict of further scalars to follow."""


def smooth_abs(x: Array, width: ArrayLike) -> Array:
    """|x|, with a parabola below `width`."""
    slope = jnp.clip(x / width, -1, 1)
    return slope * (x - 0.5 * width * slope)


def soft_mask(error: Maps, soft_threshold: ArrayLike) -> Maps:
    """Equation 2."""
    return jnp.tanh(error / soft_threshold)


def _residuals(output: Output, frames: Images) -> tuple[list[Maps], Maps]:
    """The background less the frame for each colour, and the noise channel."""
    chex.assert_shape(output, (*frames.shape[:-1], 4))
    chex.assert_type(frames, float)
    *background, noise = planes(output)
    return [estimate - colour for estimate, colour in zip(background, planes(frames), strict=True)], noise


def _error(residuals: list[Maps], config: LossSettings) -> Maps:
    return reduce(jnp.add, (smooth_abs(residual, config.smoothing) for residual in residuals))  # (1)


def pixel_error(output: Output, frames: Shaped[Array, "*batch height width 3"], config: LossSettings) -> Maps:
    """l of equation 1: the difference between the background in `output` and the frame, summed over the colours."""
    return _error(_residuals(output, to_unit(frames))[0], config)


def bootstrap_weights(error: Maps, config: LossSettings) -> Maps:
    """Equations 2 to 4: near 1 on the background, and near 0 around a large `pixel_error`. No gradient passes."""
    mask = soft_mask(jax.lax.stop_gradient(error), config.soft_threshold)
    smoothed = box_mean(mask, max(error.shape[-1] // config.window_ratio, config.least_radius))  # (3)
    return jnp.exp(-config.beta * smoothed)  # (4)


def loss_with_parts(output: Output, frames: Images, config: LossSettings) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Equation 7, with the means of its two terms and of the bootstrap weights."""
    residuals, noise = _residuals(output, frames)
    error = _error(residuals, config)
    weights = bootstrap_weights(error, config)
    reconstruction = sum(residual**2 for residual in residuals) if config.squared else weights * error  # (5)
    noise_error = weights * smooth_abs(noise - jax.lax.stop_gradient(error) / 3, config.smoothing)  # (6)
    parts = {"reconstruction": reconstruction, "noise": noise_error, "weight": weights}
    return jnp.mean(reconstruction + noise_error), jax.tree.map(jnp.mean, parts)  # (7)


def loss(output: Output, frames: Images, config: LossSettings) -> Float[Array, ""]:
    """Equation 7, for the autoencoder's `output` on `frames`, which are floats from 0 to 1."""
    return loss_with_parts(output, frames, config)[0]
