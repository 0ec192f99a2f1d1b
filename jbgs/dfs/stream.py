"""`init`, `step` and `run` for either form of Algorithm 1. A batch of cameras is a `vmap`."""

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Real

from jbgs.dfs import adaptive, poisson
from jbgs.dfs.adaptive import Adaptive
from jbgs.dfs.poisson import Estimates, Published, State

Config = Adaptive | Published
DEFAULT = Adaptive()


def init(shape: tuple[int, int], config: Config = DEFAULT) -> State:
    """The state before the first frame of this height and width."""
    return adaptive.init(shape, config) if isinstance(config, Adaptive) else poisson.init(shape, config)


def step(state: State, counts: Real[ArrayLike, "height width"], config: Config = DEFAULT) -> tuple[State, Estimates]:
    """Take in one frame of photon counts, which must be finite and not negative."""
    counts = jnp.asarray(counts, jnp.float32)
    if counts.shape != (shape := state.background.predictions.shape[1:]):
        raise ValueError(f"This state is for frames of shape {shape}, not {counts.shape}.")
    return adaptive.step(state, counts, config) if isinstance(config, Adaptive) else poisson.step(state, counts, config)


def run(
    state: State, frames: Real[ArrayLike, "frame height width"], config: Config = DEFAULT
) -> tuple[State, Estimates]:
    """`step` over frames. Under `jit`, estimates that are not used are not stored."""
    return jax.lax.scan(lambda state, counts: step(state, counts, config), state, jnp.asarray(frames))
