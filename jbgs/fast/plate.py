"""The still background of aligned frames, and each pixel's noise."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from jbgs.fast.colour import expose, opponent
from jbgs.fast.voting import Voting, vote
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import blur, resize
from jbgs.ops.windows import box_mean, local_max

Prior = Float[Array, "6 height width"]
"""A background's colours, then the deviations of its luma, its chroma and its blurred luma."""
_PASSES = 3


def _luma_and_chroma_squares(difference: Float[Array, "3 height width"]) -> Float[Array, "2 height width"]:
    luma, u, v = opponent(difference)
    return jnp.stack([luma**2, u**2 + v**2])


def still_background(frames: UInt8[Array, "frame 4 height width"], coarse: tuple[int, int], config: Voting) -> Prior:
    """A robust mean of the frames that show the background, which are in order of time.

    A frame's fourth channel is 255 where it covers the scene, else 0. Votes are cast at the size `coarse`.
    """
    size = frames.shape[2], frames.shape[3]
    small = jax.lax.map(lambda frame: resize(to_unit(frame), coarse), frames)
    verdict = vote(small[:, :3], (small[:, 3] > 0.9) + 1e-6, config)

    def refine(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        plate, variance = state
        tolerance = 9 * local_max(variance, 2) + 0.02**2

        def add(sums: Array, item: tuple[Array, ...]) -> tuple[Array, None]:
            frame, gain, clear = item
            difference = expose(to_unit(frame[:3]), 1 / gain) - plate
            squares = _luma_and_chroma_squares(difference)
            # Outliers that the votes missed, such as small objects, count for less.
            outlier = squares[0] / tolerance[0] + squares[1] / tolerance[1]
            weight = (resize(clear, size) * to_unit(frame[3]) / (1 + outlier**2) + 1e-12)[None]
            return sums + jnp.concatenate([weight * difference, weight * squares, weight]), None

        sums = jax.lax.scan(add, jnp.zeros((6, *size)), (frames, verdict.gains, verdict.clear))[0]
        shift, squares = sums[:3] / sums[5:], sums[3:5] / sums[5:]
        return plate + shift, box_mean(jnp.maximum(squares - _luma_and_chroma_squares(shift), 0), 1)

    plate, variance = jax.lax.fori_loop(0, _PASSES, refine, (jnp.zeros((3, *size)), jnp.ones((2, *size))))
    # Next to something that sways, a pixel is reached by it now and then.
    variance = jnp.maximum(variance, blur(variance, 3.0))
    deviations = jnp.concatenate([jnp.sqrt(variance), resize(verdict.wide_deviation, size)[None]])
    covered = (frames[:, 3] > 0).sum(axis=0) > 1
    return jnp.concatenate([plate, jnp.where(covered[None], deviations, 1)])
