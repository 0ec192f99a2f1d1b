"""Training as pure functions: `init`, `step`, and `run`, a scan of `step`."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, Shaped

from jbgs.ops.settings import settings, static

Params = Any
"""A pytree of float arrays."""
Objective = Callable[[Any, Any], Float[Array, ""]]
"""The mean loss of parameters on a batch."""
_ADAM = optax.scale_by_adam()


@settings
class Training:
    steps: int = 2500
    """N_simple or N_complex."""
    learning_rate: float = 5e-4
    decay: Literal["drop", "cosine"] = static(default="drop")
    """`drop` divides the rate by 10 after 80% of the steps."""
    batch_size: int = static(default=32)


class TrainState(NamedTuple):
    step: Int[Array, ""]
    params: Params
    moments: optax.OptState


def init(params: Params) -> TrainState:
    """The state before the first step."""
    return TrainState(jnp.zeros((), jnp.int32), params, _ADAM.init(params))


def learning_rate(count: Int[Array, ""], config: Training) -> Float[Array, ""]:
    """The rate of the step that follows `count` steps."""
    if config.decay == "cosine":
        return config.learning_rate * 0.5 * (1 + jnp.cos(jnp.pi * count / config.steps))
    return config.learning_rate * jnp.where(5 * count >= 4 * config.steps, 0.1, 1.0)


def largest_divisor(number: int, limit: int) -> int:
    """The largest divisor of `number` up to `limit`, and at least 1."""
    return max(d for d in range(1, max(min(number, limit), 1) + 1) if number % d == 0)


def _mean_gradient(objective: Objective, params: Params, batch: Array, micro_batch: int) -> tuple[Array, Params]:
    pieces = batch.reshape(-1, largest_divisor(len(batch), micro_batch), *batch.shape[1:])
    gradient = functools.partial(jax.value_and_grad(objective), params)
    if len(pieces) == 1:
        return gradient(batch)
    zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, params)
    total, _ = jax.lax.scan(lambda sums, x: (jax.tree.map(jnp.add, sums, gradient(x)), None), zeros, pieces)
    return jax.tree.map(lambda x: x / len(pieces), total)


def step(
    state: TrainState,
    batch: Shaped[Array, "batch ..."],
    objective: Objective,
    config: Training,
    micro_batch: int | None = None,
    mesh: jax.sharding.Mesh | None = None,
) -> tuple[TrainState, Float[Array, ""]]:
    """One Adam step, and the loss before it.

    Args:
        micro_batch: the most frames that a device differentiates at once. It changes memory and speed, and
            the result only by rounding.
        mesh: devices that each take an equal part of the batch.
    """

    def gradient(params: Params, part: Array) -> tuple[Array, Params]:
        result = _mean_gradient(objective, params, part, micro_batch or len(part))
        return result if mesh is None else jax.lax.pmean(result, mesh.axis_names)

    if mesh is not None:
        if len(batch) % math.prod(mesh.axis_sizes):
            raise ValueError(f"A batch of {len(batch)} does not divide among {mesh.size} devices.")
        whole, split = jax.P(), jax.P(mesh.axis_names)
        gradient = jax.shard_map(gradient, mesh=mesh, in_specs=(whole, split), out_specs=whole, check_vma=False)
    loss, gradients = gradient(state.params, batch)
    direction, moments = _ADAM.update(gradients, state.moments)
    rate = learning_rate(state.step, config)
    params = jax.tree.map(lambda p, d: p - rate * d, state.params, direction)
    return TrainState(state.step + 1, params, moments), loss


def run(
    state: TrainState,
    frames: Shaped[Array, "frame ..."],
    batches: Int[Array, "step batch"],
    objective: Objective,
    config: Training,
    micro_batch: int | None = None,
    mesh: jax.sharding.Mesh | None = None,
) -> tuple[TrainState, Float[Array, " step"]]:
    """One step for each row of frame numbers in `batches`, and the losses."""
    return jax.lax.scan(lambda s, i: step(s, frames[i], objective, config, micro_batch, mesh), state, batches)
