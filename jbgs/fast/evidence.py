"""The decision of `fast`: each pixel's evidence for foreground, regularised by total variation.

Thresholding the TV prox of the evidence at zero solves the two-label Markov field. All but the evidence itself
is computed on 2×2 blocks of pixels.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.fast.colour import DARK, dimness, opponent
from jbgs.fast.plate import Prior
from jbgs.ops.fusion import unfused
from jbgs.ops.resample import blur, gradient, resize
from jbgs.ops.tv import tv_prox
from jbgs.ops.windows import box_mean, local_max
from jbgs.settings import NotNegative, Positive, settings, static

Plane = Float[Array, "height width"]


@settings(tag="fast.decision")
class Evidence:
    """Tolerances are in units of 0 to 1, and add up as squares."""

    luma_noise: float = 3.5
    """Luma's tolerance, in its deviations."""
    chroma_noise: float = 3.3
    wide_noise: float = 4.5
    """The same for blurred luma, in which ripples cancel and objects do not."""
    luma_floor: float = 0.025
    chroma_floor: float = 0.015
    shadow: float = 0.18
    """The share by which a pixel may darken without counting."""
    same_texture: float = 2.0
    """Widens luma's tolerance where the background's texture shows through, as in a shadow."""
    new_texture: float = 0.2
    """Strengthens the evidence where the texture has changed."""
    bleed: float = 0.35
    """Compression smears colour: chroma must reach this share of the strongest change nearby."""
    sensitivity: Positive = 1.0
    """Divides all tolerances."""
    cleanup: NotNegative = 1.0
    """Scales the cost of an outline; 0 decides each pixel alone."""
    holes: float = 0.5
    """How much of the evidence that surrounds a pixel on all four sides is added to its own."""
    iterations: int = static(default=16)


def _blocks(image: Float[Array, "channel height width"], side: int) -> Float[Array, "pixel channel rows columns"]:
    padded = jnp.pad(image, [(0, 0), *((0, -n % side) for n in image.shape[1:])], "edge")
    return jnp.stack([padded[:, i::side, j::side] for i in range(side) for j in range(side)])


def _unblock(blocks: Float[Array, "pixel rows columns"], side: int) -> Plane:
    _, rows, columns = blocks.shape
    return blocks.reshape(side, side, rows, columns).transpose(2, 0, 3, 1).reshape(rows * side, columns * side)


def _mean(blocks: Array) -> Array:
    return functools.reduce(jnp.add, blocks) / len(blocks)


def _textures(luma: Plane, expected: Plane, deviation: Plane) -> tuple[Plane, Plane, Plane]:
    """How far the texture is the background's, how far it is new, and the frame's edges."""
    (down, expected_down), (across, expected_across) = gradient(jnp.stack([luma, expected]))
    dimming = jnp.clip((luma + DARK) / (expected + DARK), 0.4, 1)
    edges = down**2 + across**2
    products = (
        edges,
        dimming**2 * (expected_down**2 + expected_across**2),
        dimming * (down * expected_down + across * expected_across),
    )
    seen, known, shared = box_mean(jnp.stack(products), 1)
    same = jnp.maximum(2 * shared / (seen + known + 0.006**2), 0) ** 2
    new = jnp.maximum(seen + known - 2 * shared, 0) / (0.03**2 + 4 * deviation**2 + 0.5 * known)
    return same, jnp.minimum(new, 4), jnp.sqrt(edges)


def _log_score(frame: Array, background: Array, deviations: Array, config: Evidence) -> tuple[Array, Plane]:
    """The log of error over tolerance for each pixel of each block, and the frame's edges."""
    (y, u, v), (y0, u0, v0) = opponent(frame), opponent(background)
    # A shadow scales chroma along with luma.
    dimming = jnp.clip((y + DARK) / (y0 + DARK), 0.4, 1)
    chroma = jnp.minimum((u - u0) ** 2 + (v - v0) ** 2, (u - dimming * u0) ** 2 + (v - dimming * v0) ** 2)
    luma, chroma, level, expected = unfused(lambda *x: x, y - y0, chroma, _mean(y), _mean(y0))
    same, new, edges = _textures(level, expected, deviations[0])

    dim = dimness(expected)
    steady = (dim * config.luma_floor + 0.08 * expected) ** 2
    steady += (config.same_texture * same * expected) ** 2 + (level < expected) * (config.shadow * expected) ** 2
    # Colour is unreliable in highlights, and lost where they clip.
    colour = (dim * config.chroma_floor + 0.02 * expected**2) ** 2 + (0.06 * jnp.maximum(level, expected) ** 8) ** 2
    colour += (config.chroma_noise * deviations[1]) ** 2 + config.bleed**2 * local_max(_mean(chroma), 1)
    tolerances = (
        steady + (config.luma_noise * deviations[0]) ** 2,
        steady + (config.wide_noise * deviations[2]) ** 2,
        colour,
    )
    gain = config.sensitivity**2 * (1 + config.new_texture * new)

    def combine(luma: Array, chroma: Array, wide: Array, weights: list[Array]) -> Array:
        alone, together = luma**2 * weights[0], jnp.clip(luma * wide, 0, wide**2) * weights[1]
        return jnp.log(jnp.maximum(alone, together) + chroma * weights[2] + 1e-6) / 2

    weights = [(gain / tolerance)[None] for tolerance in tolerances]
    return unfused(combine, luma, chroma, blur(level - expected, 2.0)[None], weights), edges


def _enclosure(evidence: Plane) -> Plane:
    """The weakest of the strongest evidence above, below, to the left and to the right."""
    sides = (jax.lax.cummax(evidence, axis, reverse=reverse) for axis in (0, 1) for reverse in (False, True))
    return functools.reduce(jnp.minimum, sides)


def decide(picture: Float[Array, "3 height width"], prior: Prior, config: Evidence) -> tuple[Plane, Plane]:
    """The log of each pixel's error over its tolerance, and that evidence cleaned up: above 0 is foreground."""
    height, width = picture.shape[1:]
    side = 2 if height * width > 16_000 else 1
    frame, expected = unfused(lambda *x: [_blocks(image, side) for image in x], picture, prior)
    rows, columns = frame.shape[2:]
    scores, edges = _log_score(frame, expected[:, :3], _mean(expected[:, 3:]), config)
    # Clipped, so that area counts and not contrast. Outlines are cheaper along the frame's edges.
    evidence = jnp.clip(scores, -0.9, 1.2)
    cost = config.cleanup * 2.4 * math.sqrt(rows * columns / 76_800) / (1 + 7 * edges)
    pooled = _mean(evidence)
    smooth = tv_prox(pooled, cost, config.iterations)[0]
    share = jnp.minimum(config.cleanup, 1)
    smooth += share * config.holes * jnp.maximum(_enclosure(smooth), 0)
    cleaned = share * resize(smooth, (rows * side, columns * side)) + (1 - share) * _unblock(
        evidence + (smooth - pooled)[None], side
    )
    return _unblock(scores, side)[:height, :width], cleaned[:height, :width]
