"""What the decider is shown of a frame and its background: the ratios and products that it would learn slowly.

Cues are given for each block of 2×2 pixels, and are of about unit size. Changing any of them needs new weights.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.fast.colour import DARK, opponent
from jbgs.fast.plate import Prior
from jbgs.ops.fusion import unfused
from jbgs.ops.resample import gradient
from jbgs.ops.windows import beyond_neighbours, box_mean, local_max

CUES = 52
_GREY_LEVEL = 1 / 255


def fold(planes: Float[Array, "plane height width"]) -> Float[Array, "4 plane rows columns"]:
    """The four pixels of each block, apart."""
    return jnp.stack([planes[:, i::2, j::2] for i in (0, 1) for j in (0, 1)])


def _mean(pixels: Float[Array, "4 *rest"]) -> Float[Array, "*rest"]:
    return (pixels[0] + pixels[1] + pixels[2] + pixels[3]) / 4


def _compress(x: Array) -> Array:
    return jnp.sign(x) * jnp.log(1 + jnp.abs(x)) / 2


def _pixels(picture: Float[Array, "3 height width"], plate: Float[Array, "3 height width"]) -> list[Array]:
    (y, u, v), (y0, u0, v0) = opponent(picture), opponent(plate)
    # Light scales chroma and fine detail along with luma, and an object does not.
    dimming = jnp.clip((y + DARK) / (y0 + DARK), 0.25, 2)
    lumas = jnp.stack([y, y0])
    details = (lumas + 2 * DARK) / (box_mean(lumas, 1) + 2 * DARK) - 1
    # At an outline, this is about the share of the pixel that the object covers.
    change = jnp.abs(y - y0) + jnp.abs(u - u0) + jnp.abs(v - v0)
    share = change / (local_max(change, 1) + 8 * _GREY_LEVEL)
    return [y, y0, u, v, u - dimming * u0, v - dimming * v0, beyond_neighbours(y, y0, 1), share, *details]


def _textures(luma: Array, expected: Array, noise: Array) -> list[Array]:
    """Whether the background's texture shows through, and whose edges the outline of a difference follows."""
    (down, down0), (across, across0) = gradient(jnp.log(jnp.stack([luma, expected]) + DARK))
    floor = 0.1 * (noise / (jnp.minimum(luma, expected) + DARK)) ** 2
    seen, known, shared = down**2 + across**2, down0**2 + across0**2, 2 * (down * down0 + across * across0)
    change = jnp.maximum(seen + known - shared, 0)
    agreement = shared / (seen + known + floor)
    owner = (seen - known) / (seen + known + 4 * floor) * change / (change + 0.002 + 8 * floor)
    near = box_mean(jnp.stack([agreement, seen / (seen + floor), known / (known + floor)]), 1)
    far = box_mean(jnp.stack([agreement, owner]), 3)
    return [*(2 * near), 3 * far[0], 6 * far[1], 2 * owner, _compress(jnp.sqrt(change / floor + 1e-12))]


def cues(picture: Float[Array, "3 height width"], prior: Prior) -> Float[Array, "rows columns 52"]:
    """Of a picture with even sides."""
    planes = unfused(fold, jnp.stack([*_pixels(picture, prior[:3]), *prior[3:]]))
    y, y0, u, v, du, dv, beyond, share, detail, expected_detail, *deviations = jnp.unstack(planes, axis=1)
    luma_noise, chroma_noise, wide_noise = (_mean(x) + _GREY_LEVEL for x in deviations)
    each_pixel = [
        *(_compress(x / luma_noise[None]) for x in (y - y0, beyond, (detail - expected_detail) * (y + 2 * DARK))),
        *(_compress(x / chroma_noise[None]) for x in (du, dv)),
        *(_compress(100 * x) for x in (detail, expected_detail)),
        2 * jnp.log((y + DARK) / (y0 + DARK)),
        4 * share - 1,
    ]
    luma, expected = _mean(y), _mean(y0)
    shared, total = box_mean(jnp.stack([_mean(2 * detail * expected_detail), _mean(detail**2 + expected_detail**2)]), 1)
    each_block = [
        *_textures(luma, expected, luma_noise),
        2 * shared / (total + 1e-5),
        4 * (luma - expected),
        _compress((luma - expected) / (wide_noise + luma_noise / 2)),
        jnp.log(luma + DARK) + 1,
        *(4 * _mean(x) / (luma + 0.1) for x in (u, v)),
        *(jnp.log(x) + 4.5 for x in (luma_noise, chroma_noise, wide_noise)),
    ]
    return unfused(lambda x: jnp.moveaxis(x, 0, -1), jnp.concatenate([*each_pixel, jnp.stack(each_block)]))
