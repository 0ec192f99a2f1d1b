"""What the decider is shown, and what it blends the foreground from. Changing any of this needs new weights."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.dfs.adaptive.blocks import corners, mean_of
from jbgs.dfs.estimates import Image
from jbgs.ops.resample import gradient
from jbgs.ops.unet import as_cues
from jbgs.ops.windows import box_mean, local_max

CUES, CANDIDATES = 44, 10
MODEL_ERROR = 0.04
"""The share of a background that is unknown however much light there is. Cues in brighter light stay the same."""
Trace = Float[Array, "3 height width"]
"""What one direction of time has seen of the foreground: the experts' estimate, a quick mean and a slow mean."""


class Evidence(NamedTuple):
    """All that is known of one frame, in counts."""

    residual: Image
    """The counts less the background."""
    own: Trace
    other: Trace
    """From the other direction of time. Where there is none, it is `own`."""
    two_sided: Image
    """From 0 where `other` is `own`, to 1."""
    background: Image
    support: Image
    variance: Image


def _squash(x: Array) -> Array:
    return x / (1.5 + jnp.abs(x) / 2)


def _edges(image: Array) -> Array:
    down, across = gradient(image)
    return jnp.sqrt(down**2 + across**2 + 1e-12)


def cues(evidence: Evidence) -> tuple[Float[Array, "rows columns 44"], Float[Array, "4 10 rows columns"]]:
    """For each block of 2×2 pixels: cues of about unit size, and the candidates for its four pixels' foreground.

    The last candidate takes the background's fine detail away, as an opaque object does.
    """
    residual, own, other, two_sided, beta, support, variance = evidence
    _, quick, slow = (own + other) / 2
    soft = box_mean(jnp.stack([residual, quick, slow, beta]), 1)
    planes = [residual, quick, *soft[:3], own[0], other[0], own[2], other[2], soft[3] - beta]
    parts = corners(jnp.stack([*planes, own[1] - other[1], beta, variance, support, two_sided]))
    residual, quick, _, soft_quick, soft_slow, phi0, phi1, slow0, slow1, detail, turn = jnp.unstack(
        parts[:, :11], axis=1
    )
    beta, variance, support, two_sided = mean_of(parts[:, 11:])
    phi, slow = (phi0 + phi1) / 2, (slow0 + slow1) / 2
    unit = (variance + (MODEL_ERROR * beta) ** 2) ** -0.5

    # Each is scaled by about the inverse of its noise.
    blocks = jnp.stack([gain * mean_of(x) * unit for gain, x in ((2, residual), (6, phi), (4, quick), (12, slow))])
    # Where the background's texture is hidden, the residual has that texture's opposite.
    texture = [mean_of(detail * x) * unit**2 for x in (detail, quick - soft_quick, slow - soft_slow)]
    near = box_mean(jnp.concatenate([blocks, jnp.abs(blocks[2:]), jnp.stack(texture)]), 1)
    far = box_mean(near[1:4:2], 3)
    # An object has edges in the scene, and a ghost in the background.
    known, seen = _edges(jnp.stack([beta, beta + mean_of(phi)])) * unit[None]
    peak = local_max(jnp.abs(blocks[1]), 1) / (6 * unit) + 0.1 / unit
    each_pixel = [
        *(_squash(gain * x * unit[None]) for gain, x in ((0.7, residual), (4, phi), (3, soft_quick), (8, soft_slow))),
        _squash(3 * detail * unit[None]),
        1.5 * jnp.clip(phi / peak[None], -2, 2),
    ]
    each_block = [
        *(_squash(gain * mean_of(x) * unit) for gain, x in ((4, phi0 - phi1), (3, turn), (8, slow0 - slow1))),
        *_squash(1.5 * near[:4]),
        *_squash(3 * far),
        *_squash(2 * near[4:6] - 1),
        *(_squash(4 * x / (near[6] + 0.05)) for x in near[7:]),
        _squash(8 * (seen - known)),
        _squash(4 * known),
        _squash(6 * mean_of(phi) / variance),
        jnp.log(variance * unit) - 0.7,
        2 * beta / variance - 1.5,
        3 * (support + 1) ** -0.5,
        two_sided,
    ]
    return as_cues(jnp.concatenate([*each_pixel, jnp.stack(each_block)])), parts[:, :CANDIDATES]
