"""Following a camera or a stage that pans or shakes, and a light that dims or brightens as a whole.

The frame is cut into tiles, which vote, so that an object does not take the camera along. One that fills much of the
first frame still can, until the places that stand still outvote it.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jbgs.dfs.adaptive.blocks import block_sums, corners, mean_of
from jbgs.dfs.adaptive.noise import STRAY_LIGHT
from jbgs.dfs.dynamics import translate
from jbgs.dfs.estimates import Image
from jbgs.ops.resample import gradient
from jbgs.ops.windows import box_mean

REACH = 16
"""The most pixels that the camera may move in a frame, along each axis."""
TILES = 5
"""Along each side."""
LEAST_SIDE = 8 * TILES
"""Pixels. The tiles of a smaller frame all see the same object, so its camera is taken to stand."""
SIGNIFICANT = 4.0
"""Deviations. Until the frame is this far from where it was expected, the camera keeps its course."""
LEAST_ERROR = 0.04
"""Pixels. No position is surer than this, which leaves the slowest drifts to the background's experts."""
VAGUE = 0.5
"""Pixels. A position with this deviation would blur the background as much as it could mend."""
ALERT_FRAMES = 40
"""After a significant error the camera is followed for so many frames. If it has no velocity by then, it stands."""
MOST_GAIN = 0.25
"""The share of an error that goes into the velocity, at the most: it may have been a shake."""
TREND_GAIN = 1 / 8
LONE_TEXTURE = 3.0
"""A tile loses its vote if it has so many times the texture that a third of all tiles reach."""
STILL_GAIN, PROTEST, BENEFIT = 1 / 16, 0.02, 0.5
"""The camera is held when the places against its motion pass `BENEFIT` times those for it, by this share of all."""
SETTLING, BROAD = 30, 0.1
"""In its first frames a background still holds the objects, so this share must be for a motion. Later, `PROTEST`."""
HELD_FRAMES = 2 * SETTLING
AGREEMENT = 0.8
"""The share of the tiles that must show a change of the light."""
_SMOOTHED = 9
"""The blocks in the mean that takes noise out of a picture."""
Vector = Float[Array, "2"]


class Camera(NamedTuple):
    """Vectors are in pixels, down and to the right, and say how the scene moves in the picture."""

    phase: Float[Array, "*batch 2"]
    """From the background's grid to the frame's. The grid moves by whole pixels only, which blurs nothing."""
    velocity: Float[Array, "*batch 2"]
    trend: Float[Array, "*batch 2"]
    """The running mean of the error, which shows a drift that is too slow for one frame."""
    alert: Float[Array, "*batch"]
    """The frames for which it is still followed, or below 0, still held."""
    motion: Float[Array, "*batch 2"]
    """From the frame before the last to the last."""
    still: Float[Array, "*batch rows columns"]
    """What a camera that stands would expect: about a running median of the frames, at half their size."""
    protest: Float[Array, "*batch"]
    """The running share of the picture that speaks for such a camera, less a part of the share that speaks against."""


def init(shape: tuple[int, int]) -> Camera:
    still = jnp.zeros([math.ceil(n / 2) for n in shape])
    return Camera(jnp.zeros(2), jnp.zeros(2), jnp.zeros(2), jnp.zeros(()), jnp.zeros(2), still, jnp.zeros(()))


def _tile_sums(planes: Float[Array, "plane rows columns"]) -> Float[Array, "tile plane"]:
    rows, columns = (math.ceil(n / TILES) for n in planes.shape[1:])
    return block_sums(planes, (rows, columns)).reshape(len(planes), -1).T


def _leap(frame: Image, scene: Image, weight: Image, guess: Vector, is_restless: Bool[Array, ""]) -> Vector:
    """The best shift by whole blocks, if it is clearly better than `guess`. Every textured place counts the same."""
    both = jnp.stack([frame, scene])
    both = both * (box_mean(both**2, 3) + 2 / _SMOOTHED) ** -0.5
    spectra = jnp.fft.rfft2(both * jnp.stack([jnp.ones_like(weight), weight]))
    match = jnp.fft.irfft2(spectra[0] * spectra[1].conj(), frame.shape)
    down, across = (np.arange(-reach, reach + 1) for reach in (min(REACH // 2, n // 4) for n in frame.shape))
    near = match[down][:, across]
    row, column = jnp.unravel_index(near.argmax(), near.shape)
    expected = match[tuple(jnp.rint(guess / 2).astype(int) % jnp.array(frame.shape))]
    # Chance matches of pictures that have unit variance, and as many free values as they have smoothed places.
    is_clear = near.max() - expected > jnp.where(is_restless, 1 / 2, SIGNIFICANT - 1) * math.sqrt(
        _SMOOTHED * frame.size
    )
    return jnp.where(is_clear, 2 * jnp.stack([row + down[0], column + across[0]]), guess)


def _refine(frame: Image, scene: Image, weight: Image, shift: Vector) -> tuple[Vector, Vector]:
    """A step of Lucas and Kanade, in which tiles that disagree count for little. Also its variances."""
    rows, columns = (jnp.arange(n) + s / 2 for n, s in zip(frame.shape, shift, strict=True))
    inside = [(x >= 1) & (x <= len(x) - 2) for x in (rows, columns)]
    error = scene - translate(frame[None], -shift[None] / 2, REACH // 2)[0]
    down, across = gradient(scene)
    products = jnp.stack([down**2, down * across, down * across, across**2, 2 * down * error, 2 * across * error])
    sums = _tile_sums(products * (weight * jnp.outer(inside[0], inside[1]))[None])
    # The least information is that of a prior: a tile without texture is within a few pixels of where it should be.
    information, pull = sums[:, :4].reshape(-1, 2, 2) + 0.01 * jnp.eye(2)[None], sums[:, 4:]
    size = jnp.trace(information, axis1=1, axis2=2)
    spreads, ranked = _inverse(information), jnp.sort(size)
    # No tile outvotes the others. A few that have nearly all the texture show an object on a blank field.
    usual, rare = ranked[len(ranked) // 2], ranked[2 * len(ranked) // 3]
    fair = jnp.minimum(2 * usual / size, 1) / (1 + (size / rare / LONE_TEXTURE) ** 4)

    def vote(_: int, last: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
        left = pull - (information * last[0][None, None]).sum(axis=2)
        misfit = (spreads * left[:, None] * left[:, :, None]).sum(axis=(1, 2))
        # Noise alone gives a misfit of χ² with two degrees, whose median is 2 ln 2.
        excess = jnp.maximum(jnp.median(misfit) / (2 * math.log(2)), 1)
        votes = fair / (1 + misfit / (SIGNIFICANT**2 / 2 * excess)) ** 2
        spread = _inverse(jnp.tensordot(votes, information, 1)[None])[0]
        return spread @ (votes @ pull), excess * jnp.diag(spread)

    step, variance = jax.lax.fori_loop(0, 3, vote, (jnp.zeros_like(pull[0]), jnp.zeros_like(pull[0])))
    return shift + jnp.clip(step, -2, 2).astype(shift.dtype), variance.astype(shift.dtype)


def _inverse(matrices: Float[Array, "tile 2 2"]) -> Float[Array, "tile 2 2"]:
    a, b, _, d = matrices.reshape(-1, 4).T
    return (jnp.stack([d, -b, -b, a]) / jnp.maximum(a * d - b * b, 1e-6 * a * d)[None]).T.reshape(-1, 2, 2)


def _ballot(frame: Image, still: Image, moved: Image) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The shares of the picture in which `still` is clearly the better prediction of `frame`, and `moved` is."""
    gain, gap = box_mean(jnp.stack([(frame - moved) ** 2 - (frame - still) ** 2, (still - moved) ** 2]), 1)
    # The right prediction gains the whole gap, and noise gains nothing.
    is_clear = gap > 1 / _SMOOTHED
    return jnp.mean(is_clear & (gain > gap / 2)), jnp.mean(is_clear & (gain < -gap / 2))


def follow(camera: Camera, counts: Image, beta: Image, weight: Image, age: Float[Array, ""]) -> Camera:
    """Find where `beta`, of `age` frames and on its own grid, lies in this frame, from the pixels of some `weight`."""
    small = mean_of(corners(jnp.stack([counts, beta, weight])))
    # Under this root, the noise of a block has a variance of 1.
    roots = 4 * jnp.sqrt(box_mean(jnp.maximum(small[:2], 0), 1) + STRAY_LIGHT * beta.mean() + 1e-6)
    # Fine detail alone, since shading and changes of light say nothing of the position.
    frame, scene = roots - box_mean(roots, 3)
    guess = camera.phase + camera.velocity
    start = _leap(frame, scene, small[2], guess, camera.alert > ALERT_FRAMES - 3), jnp.zeros_like(guess)
    shift, variance = jax.lax.fori_loop(0, 3, lambda _, last: _refine(frame, scene, small[2], last[0]), start)
    error = shift - guess
    trend = camera.trend + TREND_GAIN * (error - camera.trend)
    variances = variance, variance * TREND_GAIN / (2 - TREND_GAIN)
    surprise = [jnp.sum(x**2 / (v + LEAST_ERROR**2)) for x, v in zip((error, trend), variances, strict=True)]
    # Right after a surprise, the guess is one measurement, and as noisy as this one.
    is_surprised = jnp.maximum(*surprise) > SIGNIFICANT**2 * jnp.where(camera.alert == ALERT_FRAMES, 2, 1)
    coasts = (camera.velocity**2 > LEAST_ERROR**2 + variance / SIGNIFICANT).any()

    still = jnp.where((camera.still > 0) & (age >= 1), camera.still, roots[0])
    against, in_favour = _ballot(roots[0], still, translate(roots[1:], shift[None] / 2, REACH // 2)[0])
    # As in a running median, what passes leaves little trace.
    still += STILL_GAIN * jnp.clip(roots[0] - still, -1, 1)
    is_settled = coasts | (camera.alert > 0) | (age > SETTLING)
    may_move = (camera.alert >= 0) & (in_favour - against > jnp.where(is_settled, PROTEST, BROAD))
    alert = jnp.where(is_surprised & may_move, ALERT_FRAMES, camera.alert - jnp.sign(camera.alert))
    protest = (jnp.abs(camera.velocity).max() > SIGNIFICANT * LEAST_ERROR) * (
        camera.protest + TREND_GAIN * (against - BENEFIT * in_favour - camera.protest)
    )
    alert = jnp.where(protest > PROTEST, -HELD_FRAMES, alert)
    moves = (alert > 0) | (coasts & (alert == 0))

    # The gains of a straight line through all positions since the surprise. A vague position counts for less.
    error = error * VAGUE**2 / (VAGUE**2 + variance)
    n = 1 + ALERT_FRAMES - alert
    motion = jnp.clip(moves * (camera.velocity + (4 * n + 2) / (n + 1) / (n + 2) * error), 1 - REACH, REACH - 1)
    velocity = moves * (camera.velocity + jnp.minimum(6 / (n + 1) / (n + 2), MOST_GAIN) * error)
    phase, velocity = camera.phase + motion, jnp.clip(velocity, -REACH, REACH)
    return Camera(phase - jnp.rint(phase), velocity, trend * ~is_surprised, alert, motion, still, protest)


def was_misled(camera: Camera) -> Bool[Array, ""]:
    """Whether it has just turned out to have followed an object, which leaves nothing of the background."""
    return camera.alert == -HELD_FRAMES


def exposure(counts: Image, beta: Image, weight: Image) -> Float[Array, ""]:
    """The factor by which nearly all of the scene has become brighter or darker, at the least."""
    sums = _tile_sums(jnp.stack([counts, beta]) * weight[None]) + 1
    ratios = jnp.sort(sums[:, 0] / sums[:, 1])
    dissenters = int((1 - AGREEMENT) * len(ratios))
    return jnp.clip(1, ratios[dissenters], ratios[-1 - dissenters])
