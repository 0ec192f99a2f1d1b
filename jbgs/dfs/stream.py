"""`init`, `step` and `run` for either form of Algorithm 1, and `smooth` for a whole recording."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Real

from jbgs.dfs import poisson
from jbgs.dfs.adaptive import sweep
from jbgs.dfs.adaptive.config import Adaptive
from jbgs.dfs.adaptive.sweep import AdaptiveState, Notes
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
    return sweep if isinstance(config, Adaptive) else poisson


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


def _checked[T](advance: Callable[..., T], state: State, counts: ArrayLike, config: Config) -> T:
    dtype = jnp.result_type(state.background.predictions)
    counts = jnp.asarray(counts, dtype)
    _check(state, counts.shape, config)
    result = advance(state, *_observed(counts), config)
    # Under jax_enable_x64 a float32 state would widen, which a scan refuses.
    return jax.tree.map(lambda x: x if x.dtype == bool else x.astype(dtype), result)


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
    return _checked(_form(config).step, state, counts, config)


def step_with_notes(
    state: AdaptiveState, counts: Real[ArrayLike, "height width"], notes: Notes | None, config: Adaptive
) -> tuple[AdaptiveState, Estimates, Notes]:
    """`step`, with the notes that the other direction of time took of this frame. It also returns its own."""
    return _checked(functools.partial(sweep.sweep, notes=notes), state, counts, config)


def run(
    state: State, frames: Real[ArrayLike, "frame height width"], config: Config = DEFAULT
) -> tuple[State, Estimates]:
    """`step` over frames. Under `jit`, estimates that are not used are not stored.

    Returns:
        The state after the last frame, and the estimates of all frames, stacked.
    """
    return jax.lax.scan(lambda state, counts: step(state, counts, config), state, jnp.asarray(frames))


def smooth(
    state: AdaptiveState, frames: Real[ArrayLike, "frame height width"], config: Adaptive = DEFAULT
) -> tuple[AdaptiveState, Estimates]:
    """As `run`, but each frame's background, foreground and mask use the later frames too.

    It goes through the frames and then back, which takes twice as long, and is for `Adaptive` only. The state, the
    predictions and the weights are those of `run`.
    """
    if not isinstance(config, Adaptive):
        raise InputError(f"dfs.smooth takes dfs.Adaptive, not dfs.{type(config).__name__}; use dfs.run.")

    def advance(state: AdaptiveState, frame: Any) -> tuple[AdaptiveState, Any]:
        state, estimates, notes = step_with_notes(state, frame[0], frame[1], config)
        return state, (estimates, notes)

    state, there = jax.lax.scan(advance, state, (jnp.asarray(frames), None))
    first, notes = there
    second = jax.lax.scan(advance, sweep.turned(state), (jnp.asarray(frames), notes), reverse=True)[1][0]
    return state, first._replace(background=second.background, foreground=second.foreground, mask=second.mask)
