"""Training as pure functions: `init`, `step`, and `run`, a scan of `step`."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, Shaped

from jbgs.errors import InputError
from jbgs.settings import Count, NotNegative, settings, static

__all__ = ["TrainState", "Training", "init", "learning_rate", "run", "step"]

Params = Any
"""A pytree of arrays."""
Objective = Callable[[Any, Any], Any]
"""From parameters and a batch to the mean loss, or to a pair of that and a dict of further means to follow."""
type Optimiser = optax.GradientTransformation | Callable[[optax.Schedule], optax.GradientTransformation]
_ADAM = optax.scale_by_adam()


@settings(tag="training")
class Training:
    """How parameters descend: section 6.2 of the AE-NE paper."""

    steps: Count = 2500
    """The number of steps: N_simple or N_complex."""
    learning_rate: NotNegative = 5e-4
    """The rate of the first step."""
    decay: Literal["drop", "cosine"] = static(default="drop")
    """`drop` divides the rate by 10 after 80% of the steps, and `cosine` lowers it smoothly to 0."""
    batch_size: Count = static(default=32)
    """The number of frames in each step."""
    schedule: optax.Schedule | None = static(default=None)
    """Your own function from the step to the rate, in place of `learning_rate` and `decay`."""
    optimiser: Optimiser | None = static(default=None)
    """In place of Adam: a function from a schedule to an optax optimiser, such as `optax.adamw`, or a whole
    optimiser, which then has its own rate."""


class TrainState(NamedTuple):
    """All that the next step needs."""

    step: Int[Array, ""]
    """The number of steps so far."""
    params: Params
    """The parameters after them."""
    moments: optax.OptState
    """The optimiser's state."""


def learning_rate(count: Int[Array, "*step"], config: Training) -> Float[Array, "*step"]:
    """The rate of the step that follows `count` steps."""
    if config.schedule is not None:
        return jnp.asarray(config.schedule(count), float)
    if config.decay == "cosine":
        return config.learning_rate * 0.5 * (1 + jnp.cos(jnp.pi * count / config.steps))
    return config.learning_rate * jnp.where(5 * count >= 4 * config.steps, 0.1, 1.0)


def _own_optimiser(config: Training | None) -> optax.GradientTransformation | None:
    if config is None or config.optimiser is None:
        return None
    if callable(config.optimiser):
        return config.optimiser(lambda count: learning_rate(jnp.asarray(count), config))
    if config.schedule is not None:
        raise InputError("training.schedule: a whole optimiser has its own rate; give a function such as optax.adamw")
    return config.optimiser


def init(params: Params, config: Training | None = None) -> TrainState:
    """The state before the first step. It needs `config` only if that has an optimiser of your own."""
    return TrainState(jnp.zeros((), jnp.int32), params, (_own_optimiser(config) or _ADAM).init(params))


def _descend(state: TrainState, gradients: Params, config: Training) -> TrainState:
    if (optimiser := _own_optimiser(config)) is None:
        direction, moments = _ADAM.update(gradients, state.moments)
        rate = learning_rate(state.step, config)
        updates = jax.tree.map(lambda x: -(rate * x), direction)
    elif len({jax.tree.structure(x) for x in (state.moments, jax.eval_shape(optimiser.init, state.params))}) == 1:
        updates, moments = optimiser.update(gradients, state.moments, state.params)
    else:
        raise ValueError("This state is for another optimiser; make it with train.init(params, config).")
    return TrainState(state.step + 1, optax.apply_updates(state.params, updates), moments)


def largest_divisor(number: int, limit: int) -> int:
    """The largest divisor of `number` up to `limit`, and at least 1."""
    return max(d for d in range(1, max(min(number, limit), 1) + 1) if number % d == 0)


def loss_and_values(outcome: Any) -> tuple[Float[Array, ""], dict[str, Array]]:
    """What an objective returned, as a loss and a dict of further values, which may be empty."""
    return outcome if isinstance(outcome, tuple) else (outcome, {})


def _mean_gradient(objective: Objective, params: Params, batch: Array, micro_batch: int) -> tuple[Any, Params]:
    def loss(params: Params, piece: Array) -> tuple[Array, Any]:
        outcome = objective(params, piece)
        return loss_and_values(outcome)[0], outcome

    pieces = batch.reshape(-1, largest_divisor(len(batch), micro_batch), *batch.shape[1:])
    gradient = jax.jit(functools.partial(jax.grad(loss, has_aux=True), params))
    if len(pieces) == 1:
        return gradient(batch)[::-1]
    zeros = jax.tree.map(jnp.zeros_like, gradient.eval_shape(pieces[0]))
    total, _ = jax.lax.scan(lambda sums, x: (jax.tree.map(jnp.add, sums, gradient(x)), None), zeros, pieces)
    return jax.tree.map(lambda x: x / len(pieces), total)[::-1]


def step(
    state: TrainState,
    batch: Shaped[Array, "batch ..."],
    objective: Objective,
    config: Training,
    micro_batch: int | None = None,
    mesh: jax.sharding.Mesh | None = None,
) -> tuple[TrainState, Any]:
    """One step of descent. Returns the new state, and what the objective returned before the step.

    Args:
        state: from `init`, or from the step before.
        batch: what the objective is given beside the parameters.
        objective: returns the mean loss of parameters on a batch, or a pair of that and a dict of further means.
        config: the optimiser and its rate.
        micro_batch: the most frames that a device differentiates at once. It changes memory and speed, and
            the result only by rounding.
        mesh: devices that each take an equal part of the batch.
    """

    def gradient(params: Params, part: Array) -> tuple[Any, Params]:
        result = _mean_gradient(objective, params, part, micro_batch or len(part))
        return result if mesh is None else jax.lax.pmean(result, mesh.axis_names)

    if mesh is not None:
        if len(batch) % math.prod(mesh.axis_sizes):
            raise ValueError(f"A batch of {len(batch)} does not divide among {mesh.size} devices.")
        whole, split = jax.P(), jax.P(mesh.axis_names)
        gradient = jax.shard_map(gradient, mesh=mesh, in_specs=(whole, split), out_specs=whole, check_vma=False)
    outcome, gradients = gradient(state.params, batch)
    return _descend(state, gradients, config), outcome


def run(
    state: TrainState,
    frames: Shaped[Array, "frame ..."],
    batches: Int[Array, "step batch"],
    objective: Objective,
    config: Training,
    micro_batch: int | None = None,
    mesh: jax.sharding.Mesh | None = None,
) -> tuple[TrainState, Any]:
    """One `step` for each row of frame numbers in `batches`. Returns the last state, and the losses of all steps."""
    frames = jnp.asarray(frames)
    return jax.lax.scan(lambda s, i: step(s, frames[i], objective, config, micro_batch, mesh), state, batches)
