"""`init`, `step` and `run` for either form of Algorithm 1. A batch of cameras is a `vmap`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Real

from jbgs.dfs import adaptive, poisson
from jbgs.dfs.adaptive import Adaptive, AdaptiveState
from jbgs.dfs.estimates import Estimates, Image
from jbgs.dfs.poisson import Published, PublishedState
from jbgs.errors import InputError

Config = Adaptive | Published
State = AdaptiveState | PublishedState
"""The state of either form."""
DEFAULT = Adaptive()
MAX_COUNT = 1e12
"""No detector counts more, and the squares of much larger values overflow float32."""


def _form(config: Config) -> Any:
    return adaptive if isinstance(config, Adaptive) else poisson


def init(shape: tuple[int, int], config: Config = DEFAULT) -> State:
    """The state before the first frame.

    Args:
        shape: The height and width of the frames.
        config: `Adaptive()` or `Published()`. Give `step` and `run` the same form, with as many dynamics.

    Returns:
        A state in float32, or in float64 if `jax_enable_x64` is set. Later steps keep its type.
    """
    return _form(config).init(shape, config)


def _check(state: State, shape: tuple[int, ...], config: Config) -> None:
    made_for = state.background.predictions.shape[1:]
    if shape != made_for:
        raise InputError(f"This state is for frames of shape {made_for}, not {shape}.")
    wanted = jax.eval_shape(functools.partial(_form(config).init, made_for, config))
    advice = "Pass the config that the state was made with, or start again with dfs.init(shape, config)."
    if type(state) is not type(wanted):
        raise InputError(f"dfs.{type(config).__name__} cannot go on from this {type(state).__name__}. {advice}")
    has, needs = ([len(bank.predictions) for bank in (x.background, x.foreground)] for x in (state, wanted))
    if has != needs:
        raise InputError("This state has {} + {} experts, but the config has {} + {}. {}".format(*has, *needs, advice))


def _observed(counts: Image) -> tuple[Image, Image]:
    """The counts with 0 for each missing pixel, and an image that is 0 there and 1 elsewhere."""
    is_observed = jnp.abs(counts) <= MAX_COUNT
    return jnp.where(is_observed, counts, 0), is_observed.astype(counts.dtype)


def step(state: State, counts: Real[ArrayLike, "height width"], config: Config = DEFAULT) -> tuple[State, Estimates]:
    """Take in one frame.

    Args:
        state: From `init`, an earlier step or `jbgs.load_state`.
        counts: The photons of each pixel. One that is NaN, infinite or beyond ±10¹² counts as not observed,
            and its estimates only move on.
        config: The settings, of the form that the state was made for.

    Returns:
        The state for the next frame, and the estimates.
    """
    dtype = jnp.result_type(state.background.predictions)
    counts = jnp.asarray(counts, dtype)
    _check(state, counts.shape, config)
    result = _form(config).step(state, *_observed(counts), config)
    # Under jax_enable_x64 a float32 state would widen, which a scan refuses.
    return jax.tree.map(lambda x: x if x.dtype == bool else x.astype(dtype), result)


def run(
    state: State, frames: Real[ArrayLike, "frame height width"], config: Config = DEFAULT
) -> tuple[State, Estimates]:
    """`step` over frames. Under `jit`, estimates that are not used are not stored.

    Returns:
        The state after the last frame, and the estimates of all frames, stacked.
    """
    return jax.lax.scan(lambda state, counts: step(state, counts, config), state, jnp.asarray(frames))
