"""The foreground's experts, and how their motions follow the footage. They observe the counts less the background."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs.dfs import fixed_share
from jbgs.dfs.adaptive.blocks import block_sums, corners, mean_of, over_pixels
from jbgs.dfs.adaptive.config import Adaptive
from jbgs.dfs.adaptive.noise import Noise
from jbgs.dfs.dynamics import Dynamics, Shifts, Stack, translate
from jbgs.dfs.estimates import Image, soft_threshold
from jbgs.dfs.fixed_share import Problem
from jbgs.ops.fusion import stored
from jbgs.ops.resample import gradient
from jbgs.ops.tv import tv_prox
from jbgs.ops.windows import box_mean

CELL = 16
"""Each square of this side has its own weights, from the loss on it and its eight neighbours."""
MEAN_STEPS = 0.4, 0.05
"""Of two plain running means, for what the experts smooth away: a flash, and a faint thing that stands."""
MOST_STEERING = 5
"""Pixels a frame that an expert's motion may lie from the one that it started with, along each axis."""
INERTIA = 20.0
"""The information, in 1/pixel², that an expert's own motion has against the evidence of one frame."""
HOMING = 0.005
"""The share of the way back to its first motion that an idle expert goes in a frame, so that the experts stay apart."""
Motions = Float[Array, "expert 2"]


class Tracker(NamedTuple):
    """The foreground between two frames."""

    bank: fixed_share.State
    steering: Motions
    """What each expert has added to its first motion."""
    means: Float[Array, "2 height width"]


def init(shape: tuple[int, int], experts: int) -> Tracker:
    bank = fixed_share.init(jnp.zeros(shape), experts, (math.ceil(shape[0] / CELL), math.ceil(shape[1] / CELL)))
    return Tracker(bank, jnp.zeros((experts, 2)), jnp.zeros((len(MEAN_STEPS), *shape)))


def _moved(stack: Stack, steering: Motions, dynamics: Dynamics) -> Stack:
    if not isinstance(dynamics, Shifts):
        return dynamics(stack)
    reach = math.ceil(np.abs(dynamics.velocities).max()) + MOST_STEERING
    return translate(stack, jnp.asarray(dynamics.velocities, stack.dtype) + steering, reach, dynamics.periodic)


def _steered(tracker: Tracker, phi: Image, error: Image, noise: Noise, config: Adaptive) -> Motions:
    """A step of k-means on velocities. Lucas and Kanade's equations say how far `phi` lags in each cell."""
    if not isinstance(config.foreground_dynamics, Shifts):
        return tracker.steering
    first = jnp.asarray(config.foreground_dynamics.velocities, phi.dtype)
    planes = jnp.stack([phi, error, noise.variance + jnp.maximum(phi, 0), noise.deviation])
    phi, error, variance, deviation = jnp.unstack(box_mean(mean_of(corners(planes)), 1))
    down, across = gradient(phi)
    # Noise has gradients too, which say nothing of motion.
    presence = jnp.clip((down**2 + across**2) / deviation**2 * 16 - 0.5, 0, 1) / variance
    products = jnp.stack([down**2, down * across, down * across, across**2, -2 * down * error, -2 * across * error])
    sums = block_sums(products * presence[None], (CELL // 2, CELL // 2)).reshape(6, -1).T
    information, lag = sums[:, :4].reshape(-1, 2, 2), sums[:, 4:]

    motions, weights = first + tracker.steering, jnp.exp(tracker.bank.log_weights).reshape(len(first), -1)
    wanted = lag + (information * (weights.T @ motions)[:, None]).sum(axis=2)
    own = jnp.tensordot(weights**2, information, 1)
    pull = weights**2 @ wanted - (own * motions[:, None]).sum(axis=2)
    busy = jnp.trace(own, axis1=1, axis2=2)[:, None]
    change = jnp.clip(pull / (busy / 2 + INERTIA), -MOST_STEERING, MOST_STEERING)
    steering = tracker.steering * (1 - HOMING * INERTIA / (busy + INERTIA)) + config.steering * change
    return jnp.clip(steering, -MOST_STEERING, MOST_STEERING) * first.any(axis=1, keepdims=True)


def predicted(bank: fixed_share.State) -> Image:
    """φ̂ for the coming frame."""
    spread = functools.partial(over_pixels, side=CELL, shape=bank.predictions.shape[1:])
    return fixed_share.mix(jax.vmap(spread)(jnp.exp(bank.log_weights)), bank.predictions)


def step(
    tracker: Tracker, phi: Image, residual: Image, seen: Image, noise: Noise, config: Adaptive
) -> tuple[Tracker, fixed_share.Info]:
    """One frame, for which `phi` was predicted. The weights in the result are summed over the cells with objects."""
    size, precision = seen * noise.step_size, seen / (noise.variance + jnp.maximum(phi, 0))
    unit, steering = stored(size * noise.deviation), _steered(tracker, phi, seen * (residual - phi), noise, config)
    problem = Problem(
        lambda phi, y: 3**2 * box_mean(block_sums(precision * phi * (phi / 2 - y), (CELL, CELL)), 1),
        lambda phi, y: tv_prox(phi + size * (y - phi), config.foreground_penalty * unit, config.iterations)[0],
        lambda x: soft_threshold(_moved(x, steering, config.foreground_dynamics), config.soft_threshold * unit[None]),
        functools.partial(over_pixels, side=CELL, shape=phi.shape),
    )
    bank, info = fixed_share.step(tracker.bank, residual, problem, config.foreground_sharing)
    means = [mean + size * seen * (residual - mean) for mean, size in zip(tracker.means, MEAN_STEPS, strict=True)]
    presence = block_sums(info.filtered**2 / noise.variance, (CELL, CELL)) + 1e-9
    weights = (info.weights * presence[None]).sum(axis=(1, 2)) / presence.sum()
    return Tracker(bank, steering, jnp.stack(means)), info._replace(weights=weights)
