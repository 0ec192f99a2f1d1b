"""Algorithm 1 for footage other than the paper's: any light level, dark objects, and several at once.

Both banks take the Poisson mirror step, which moves an estimate a share of the way to the counts. Penalties
and thresholds are multiples of the noise that such a running mean leaves, so nothing depends on the light.
"""

import functools
import math
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.dfs import fixed_share
from jbgs.dfs.dynamics import Dynamics, compass
from jbgs.dfs.estimates import Estimates, Image, soft_threshold
from jbgs.dfs.fixed_share import Problem, Sharing
from jbgs.ops.fusion import unfused
from jbgs.ops.tv import total_variation, tv_prox
from jbgs.ops.windows import box_mean, dilate, local_max
from jbgs.settings import Count, NotNegative, Positive, Within, settings, static

CELL = 16
"""Each square of this side has its own foreground weights, from the loss on it and its eight neighbours."""


@settings(tag="dfs.adaptive")
class Adaptive:
    """The default form of DFS. It needs no tuning from 0.2 to 200 photons a pixel, and finds dark objects too."""

    memory: Annotated[float, Within(1)] = 300.0
    """The most frames that the background averages, at 1 count a pixel. It shrinks with the light."""
    step_size: Positive = 0.13
    """The foreground's η at 1 count a pixel. It grows with the light."""
    background_penalty: NotNegative = 1.0
    """τ_β, in deviations of the background's noise."""
    foreground_penalty: NotNegative = 1.5
    """τ_φ, in deviations of the foreground's noise."""
    soft_threshold: NotNegative = 0.2
    """What the foreground loses in each frame, in deviations of its noise."""
    mask_threshold: NotNegative = 1.2
    """The foreground, in deviations of its noise, above which a pixel is in the mask."""
    skew: NotNegative = 1.8
    """Lowers the threshold for dark objects in dim light, where counts stray less far down than up."""
    sensitivity: Positive = 1.0
    """Divides the mask's threshold."""
    background_sharing: Sharing = Sharing(0.3, 0.001)
    """How the background's experts are weighted."""
    foreground_sharing: Sharing = Sharing(0.5, 0.01, inherit=True)
    """How the foreground's experts are weighted, in each cell."""
    background_dynamics: Dynamics = static(default=compass(1 / 50))
    """Φ for the background: the drifts to try."""
    foreground_dynamics: Dynamics = static(default=compass(1))
    """Φ for the foreground: the motions of objects to try."""
    iterations: Count = static(default=3)
    """The FISTA iterations of each proximal step."""


class AdaptiveState(NamedTuple):
    """What `Adaptive` carries from one frame to the next."""

    background: fixed_share.State
    """The experts of the background."""
    foreground: fixed_share.State
    """The experts of the foreground."""
    support: Float[Array, "*batch height width"]
    """The number of frames behind each pixel of the background."""
    dissent: Float[Array, "*batch height width"]
    """How long the foreground has covered that pixel."""


def _cells(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.ceil(shape[0] / CELL), math.ceil(shape[1] / CELL)


def _cell_sums(image: Image) -> Float[Array, "rows columns"]:
    rows, columns = _cells(image.shape)
    padded = jnp.pad(image, [(0, -n % CELL) for n in image.shape])
    return padded.reshape(rows, CELL, -1).sum(axis=1).reshape(rows, columns, CELL).sum(axis=2)


def _over_pixels(cells: Float[Array, "rows columns"], shape: tuple[int, ...]) -> Image:
    wide = jnp.repeat(cells, CELL, axis=1)[:, : shape[1]]
    return unfused(lambda x: jnp.repeat(x, CELL, axis=0), wide)[: shape[0]]


def _depth(shape: tuple[int, ...]) -> Image:
    """Each pixel's distance from the border."""
    rows, columns = (jnp.minimum(jnp.arange(n), jnp.arange(n)[::-1]).astype(jnp.float32) for n in shape)
    return jnp.minimum(rows[:, None], columns[None])


def _without_spikes(counts: Image, expected: Image) -> Image:
    """Cap a pixel that is far above both its prediction and all its neighbours: a hot pixel or a cosmic ray."""
    padded = jnp.pad(counts, 1)
    around = jnp.maximum(
        jnp.maximum(padded[:-2, 1:-1], padded[2:, 1:-1]), jnp.maximum(padded[1:-1, :-2], padded[1:-1, 2:])
    )
    usual = jnp.maximum(around, expected)
    return jnp.where(counts > 2 * usual + 6 * jnp.sqrt(usual + 1), usual, counts)


def init(shape: tuple[int, int], config: Adaptive) -> AdaptiveState:
    """No background and no foreground: the first frame sets the background."""
    zeros = jnp.zeros(shape)
    background = fixed_share.init(zeros, len(config.background_dynamics))
    return AdaptiveState(
        background,
        fixed_share.init(zeros, len(config.foreground_dynamics), _cells(shape)),
        jnp.zeros(shape),
        jnp.zeros(shape),
    )


class _Noise(NamedTuple):
    """What the predictions say of the coming frame."""

    light: Float[Array, ""]
    variance: Image
    """Of the counts."""
    step_size: Image
    deviation: Image
    """Of the foreground's running mean, where there is no object."""
    lowest: Image
    highest: Image
    """A foreground between these two is no object."""


def _noise(beta: Image, counts: Image, support: Image, config: Adaptive) -> _Noise:
    light = jnp.maximum(jnp.where(support.any(), beta.mean(), counts.mean()), 1e-3)
    variance = beta + 0.2 * light
    # What has just entered the frame has been seen only a few times.
    size = jnp.maximum(jnp.clip(config.step_size * light**0.4, 0.02, 0.6), 1 / (2 + 0.7 * _depth(beta.shape)))
    deviation = jnp.sqrt(variance * (size / (2 - size) + 1 / jnp.maximum(support, 1)))
    # Drift that no expert matches shows at the background's edges, however much light there is.
    edges, threshold = 0.22 * (local_max(beta, 1) + local_max(-beta, 1)), config.mask_threshold * deviation
    # A young background is itself too noisy for the lower threshold.
    downward = threshold / (1 + config.skew * jnp.sqrt(size / 2 / variance) * (support > 20))
    return _Noise(light, variance, size, deviation, -downward - edges, threshold + edges)


def _stands_out(phi: Image, noise: _Noise) -> Bool[Array, "height width"]:
    smooth = box_mean(phi, 1)
    return (smooth < noise.lowest) | (smooth > noise.highest)


def _restlessness(dynamics: Dynamics) -> Float[Array, " expert"]:
    """How much each expert's dynamics change a picture of noise: about its speed, up to 1 pixel a frame."""
    pattern = jnp.broadcast_to(jnp.sin(jnp.arange(81.0) ** 2).reshape(9, 9), (len(dynamics), 9, 9))
    return jnp.abs(dynamics(pattern) - pattern).mean(axis=(1, 2)) / jnp.abs(pattern).mean()


def _memory(state: AdaptiveState, beta: Image, noise: _Noise, config: Adaptive) -> Image:
    """The most frames to average. Drift smears the finest detail, and brings new content in at the border."""
    speed = jnp.exp(state.background.log_weights) @ _restlessness(config.background_dynamics)
    fine = box_mean((beta - box_mean(beta, 1)) ** 2, 1)
    before_smearing = (noise.variance / (0.15 * speed**2 * fine + 1e-12)) ** (1 / 3)
    frames = jnp.minimum(config.memory * noise.light**-0.25, before_smearing)
    return jnp.maximum(frames * jnp.minimum((1 + _depth(beta.shape)) / 4, 1), 2)


def _background_problem(
    state: AdaptiveState, beta: Image, phi: Image, standing: Image, seen: Image, noise: _Noise, config: Adaptive
) -> tuple[Problem, Image, Image]:
    """The background's problem for this frame, with its new support and dissent.

    It ignores what an object covers, so there is no trail. But it starts afresh where it has been covered for
    longer than it was seen, so that a ghost or a lasting change wins in the end. What moves counts for less.
    """
    covered = dilate(_stands_out(phi, noise), 3)
    dissent = jnp.where(covered, state.dissent + seen * (0.3 + 3 * standing), 0.6 * state.dissent)
    least = 1 + 0.3 / noise.step_size.min()
    hidden = covered & (dissent < state.support)
    support = jnp.minimum(
        state.support + seen * jnp.where(hidden, 0, 1), jnp.where(covered & ~hidden, least, config.memory)
    )
    averaged = jnp.clip(support, 1, _memory(state, beta, noise, config))
    size = seen * jnp.where(hidden, 0, 1 / averaged)
    # Detail that stands above the noise needs less smoothing.
    deviation, detail = jnp.sqrt(noise.variance / averaged), total_variation(beta) / beta.size
    weight = config.background_penalty * size * deviation**2 / (deviation + detail)
    precision = seen * jnp.where(covered, 0, 1 / noise.variance)
    problem = Problem(
        lambda beta, y: jnp.sum(precision * (y - beta) ** 2) / 2,
        lambda beta, y: tv_prox(beta + size * (y - beta), weight, config.iterations, lower=0.0)[0],
        config.background_dynamics,
    )
    return problem, support, dissent


def _foreground_problem(phi: Image, seen: Image, noise: _Noise, config: Adaptive) -> Problem:
    """The signed foreground's problem. It observes the counts less the background."""
    size, precision = seen * noise.step_size, seen / (noise.variance + jnp.maximum(phi, 0))
    unit = size * noise.deviation
    return Problem(
        lambda phi, y: 9 * box_mean(_cell_sums(precision * phi * (phi / 2 - y)), 1),
        lambda phi, y: tv_prox(phi + size * (y - phi), config.foreground_penalty * unit, config.iterations)[0],
        lambda stack: soft_threshold(config.foreground_dynamics(stack), config.soft_threshold * unit[None]),
        functools.partial(_over_pixels, shape=phi.shape),
    )


def step(state: AdaptiveState, counts: Image, observed: Image, config: Adaptive) -> tuple[AdaptiveState, Estimates]:
    """One frame. Where `observed` is 0, and in a frame without any photon, the estimates only move on."""
    back, fore = state.background, state.foreground
    beta_hat = jnp.maximum(fixed_share.mix(jnp.exp(back.log_weights), back.predictions), 0)
    local_weights = jax.vmap(functools.partial(_over_pixels, shape=counts.shape))(jnp.exp(fore.log_weights))
    phi_hat = fixed_share.mix(local_weights, fore.predictions)
    counts = _without_spikes(counts, beta_hat + jnp.maximum(phi_hat, 0))
    seen, noise = observed * counts.any(), _noise(beta_hat, counts, state.support, config)

    standing = fixed_share.mix(_restlessness(config.foreground_dynamics) < 0.1, local_weights)
    problem, support, dissent = _background_problem(state, beta_hat, phi_hat, standing, seen, noise, config)
    back, beta = fixed_share.step(back, counts, problem, config.background_sharing)
    problem = _foreground_problem(phi_hat, seen, noise, config)
    fore, phi = fixed_share.step(fore, counts - beta.filtered, problem, config.foreground_sharing)

    # Above the noise, and not just the blurred rim of something stronger.
    size = jnp.abs(phi.filtered)
    mask = _stands_out(config.sensitivity * phi.filtered, noise)
    mask &= size > 0.3 * local_max(size, 2)
    presence = _cell_sums(size**2 / noise.variance) + 1e-9
    weights = (phi.weights * presence[None]).sum(axis=(1, 2)) / presence.sum()
    estimates = Estimates(beta.filtered, phi.filtered, beta.predicted, phi.predicted, mask, beta.weights, weights)
    return AdaptiveState(back, fore, support, dissent), estimates
