"""The still background of aligned frames, and each pixel's noise."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from jbgs.fast.colour import DARK, expose, opponent
from jbgs.ops.order import quantile
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import blur, resize
from jbgs.ops.windows import box_mean, local_max

Prior = Float[Array, "6 height width"]
"""A background's colours, then the deviations of its luma, its chroma and its blurred luma."""
Aligned = UInt8[Array, "frame 4 height width"]
"""Frames in order of time. The fourth channel is 255 where a frame covers the scene, and else 0."""
Gains = Float[Array, "frame 3 1 1"]
Clear = Float[Array, "frame rows columns"]
"""From 0, where a frame shows an object, to 1; at any size."""
Estimate = tuple[Float[Array, "3 height width"], Float[Array, "2 height width"]]
"""Colours, and the variances of luma and chroma."""
UNKNOWN = 1.0
"""The deviation where no frame has shown the scene."""
_PASSES = 3
_LIGHT_REACH = 1.2
"""In cells of the coarse size."""
_LEAST_TOLERANCE = 0.02


def squared(difference: Float[Array, "3 height width"]) -> Float[Array, "2 height width"]:
    """The squares of a difference's luma and chroma."""
    luma, u, v = opponent(difference)
    return jnp.stack([luma**2, u**2 + v**2])


def _reweigh(estimate: Estimate, frames: Aligned, gains: Float[Array, "frame 3 _r _c"], clear: Clear) -> Estimate:
    """A mean in which outliers that `clear` missed, such as shadows and small objects, count for less."""
    plate, variance = estimate
    size = plate.shape[1], plate.shape[2]
    tolerance = 9 * local_max(variance, 2) + _LEAST_TOLERANCE**2

    def add(sums: Array, item: tuple[Array, ...]) -> tuple[Array, None]:
        frame, gain, clear = item
        difference = expose(to_unit(frame[:3]), 1 / gain if gain.size == 3 else resize(1 / gain, size)) - plate
        squares = squared(difference)
        outlier = squares[0] / tolerance[0] + squares[1] / tolerance[1]
        weight = (resize(clear, size) * to_unit(frame[3]) / (1 + outlier**2) + 1e-15)[None]
        return sums + jnp.concatenate([weight * difference, weight * squares, weight]), None

    sums = jax.lax.scan(add, jnp.zeros((6, *size), jnp.float32), (frames, gains, clear))[0]
    shift, squares = sums[:3] / sums[5:], sums[3:5] / sums[5:]
    return plate + shift, box_mean(jnp.maximum(squares - squared(shift), 0), 1)


def _deviations(variance: Float[Array, "2 height width"]) -> Float[Array, "2 height width"]:
    """Next to something that sways, a pixel is reached by it now and then."""
    return jnp.sqrt(jnp.maximum(variance, blur(variance, 3.0)))


def _local_light(small: Float[Array, "frame 3 rows columns"], clear: Clear) -> tuple[Array, Array, Array]:
    """Each frame's smooth gain against the robust mean, how well that gain explains it, and its deviation in luma."""
    weights = clear + 1e-15
    for _ in range(3):
        mean = (weights[:, None] * small).sum(axis=0) / weights.sum(axis=0)[None]
        squares = opponent(small - mean[None])[0] ** 2
        tolerance = 9 * (weights * squares).sum(axis=0) / weights.sum(axis=0) + _LEAST_TOLERANCE**2
        weights = clear / (1 + (squares / tolerance[None]) ** 2) + 1e-15
    change = jnp.log((jnp.maximum(small, 0) + DARK) / (jnp.maximum(mean, 0)[None] + DARK))
    light = jnp.exp(blur(weights[:, None] * change, _LIGHT_REACH) / blur(weights, _LIGHT_REACH)[:, None])
    wide = opponent(expose(mean[None], light) - mean[None])[0]
    return light, weights, jnp.sqrt(blur((weights * wide**2).sum(axis=0) / weights.sum(axis=0), 1.0))


def still_background(frames: Aligned, small: Float[Array, "frame 4 rows columns"], gains: Gains, clear: Clear) -> Prior:
    """A robust mean of what is clear in the frames. `small` is the frames at the size of `clear`.

    Smooth changes of light go into the wide deviation alone, so that the others still tell how steady texture is.
    """
    size = frames.shape[2], frames.shape[3]
    light, weights, wide = _local_light(expose(small[:, :3], 1 / gains), clear * small[:, 3])
    start = jnp.zeros((3, *size), jnp.float32), jnp.ones((2, *size), jnp.float32)
    plate, variance = jax.lax.fori_loop(0, _PASSES, lambda _, x: _reweigh(x, frames, gains * light, weights), start)
    deviations = jnp.concatenate([_deviations(variance), resize(wide, size)[None]])
    # One or two frames agree with their own mean, so there the noise is taken from the rest of the picture.
    evidence = weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0)
    usual = jax.vmap(lambda x: quantile(x[::4, ::4].ravel(), 0.5, (frames[:, 3, ::4, ::4] > 0).any(0).ravel()))(
        deviations
    )
    deviations = jnp.hypot(deviations, usual[:, None, None] * resize(1.5 / evidence, size)[None])
    covered = (frames[:, 3] > 0).sum(axis=0) >= jnp.minimum((small[:, 3].max(axis=(1, 2)) > 0).sum(), 2)
    return jnp.concatenate([jnp.clip(plate, 0, 1), jnp.where(covered[None], deviations, UNKNOWN)])


def sharp_background(frames: Aligned, gains: Gains) -> Float[Array, "5 height width"]:
    """Colours and the first two deviations, from a few frames. It starts from their median, as no vote cleared them."""
    exposed, shown = expose(to_unit(frames[:, :3]), 1 / gains), to_unit(frames[:, 3:]) + 1e-6
    middle = quantile(exposed, 0.5, shown, bits=7)
    spread = quantile(jnp.abs(opponent(exposed - middle[None])[0]), 0.5, shown[:, 0], bits=7)
    start = middle, jnp.stack([box_mean(2.2 * spread**2, 1)] * 2)
    plate, variance = _reweigh(start, frames, gains, jnp.ones((len(frames), *spread.shape), jnp.float32))
    return jnp.concatenate([plate, _deviations(variance)])
