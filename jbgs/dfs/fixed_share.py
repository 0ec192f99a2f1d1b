"""Dynamic Fixed Share in general: section 3. The user brings a loss, a proximal step and dynamics."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbgs.ops.fusion import unfused
from jbgs.settings import NotNegative, Share, settings, static

Estimate = Float[Array, "*shape"]
Experts = Float[Array, "expert *shape"]
Weights = Float[Array, "expert *regions"]


class Problem(NamedTuple):
    """What Dynamic Fixed Share is to track."""

    loss: Callable[[Array, Any], Array]
    """ℓ of one estimate, given an observation: a number, or one for each region that has its own weights."""
    update: Callable[[Array, Any], Array]
    """Equation 3 for one estimate, given an observation."""
    dynamics: Callable[[Array], Array]
    """Equation 4 for the stack of all experts: Φ⁽ⁱ⁾ moves estimate i."""
    spread: Callable[[Array], Array] = lambda weights: weights
    """Brings one expert's weights to a shape that broadcasts against its estimate."""


@settings(tag="dfs.sharing")
class Sharing:
    """How weight passes between experts."""

    rate: NotNegative = 0.1
    """η, on the loss of a whole observation."""
    share: Share = 0.01
    """λ: about the share of steps at which the best dynamics change."""
    inherit: bool = static(default=False)
    """Share estimates along with weights, so that an expert that was wrong starts again from the mixture."""


class State(NamedTuple):
    """A bank of experts between two observations."""

    predictions: Experts
    """Each expert's θ̂ for the coming observation."""
    log_weights: Weights
    """Normalised. The weights themselves would underflow."""


class Info(NamedTuple):
    """What one step found."""

    filtered: Estimate
    """θ̃: the estimate for this observation."""
    predicted: Estimate
    """θ̂: the estimate for the next."""
    weights: Weights
    """Each expert's weight after this observation."""
    losses: Weights
    """ℓ of each expert's prediction of this observation."""


def init(estimate: ArrayLike, experts: int, regions: tuple[int, ...] = ()) -> State:
    """All experts at `estimate`, with equal weights. `regions` is the shape of the loss, if that is not one number."""
    estimate = jnp.asarray(estimate, float)
    weights = jnp.full((experts, *regions), -jnp.log(experts), estimate.dtype)
    return State(jnp.broadcast_to(estimate, (experts, *estimate.shape)), weights)


def mix(weights: Array, experts: Experts) -> Estimate:
    """The experts' weighted sum; term by term, since XLA's CPU reduction over a short first axis is slow."""
    return unfused(lambda w, x: functools.reduce(jnp.add, (w[i] * x[i] for i in range(len(x)))), weights, experts)


def step(state: State, observation: Any, problem: Problem, config: Sharing) -> tuple[State, Info]:
    """Weigh the experts by their loss on `observation`, update them, and move them on."""
    count = len(state.predictions)

    losses = jax.vmap(problem.loss, (0, None))(state.predictions, observation)
    posterior = jax.nn.log_softmax(state.log_weights - config.rate * (losses - losses.min(0)[None]), axis=0)
    kept = posterior + jnp.log1p(-config.share)
    log_weights = jnp.logaddexp(kept, jnp.log(config.share / count))
    weights = jnp.exp(log_weights)

    updated = jax.vmap(problem.update, (0, None))(state.predictions, observation)
    local_weights = jax.vmap(problem.spread)(weights)
    filtered = mix(local_weights, updated)
    if config.inherit:
        own = jax.vmap(problem.spread)(jnp.exp(kept - log_weights))
        updated = jax.vmap(lambda share, x: filtered + share * (x - filtered))(own, updated)
    predictions = problem.dynamics(updated)
    return State(predictions, log_weights), Info(filtered, mix(local_weights, predictions), weights, losses)


def run(state: State, observations: Any, problem: Problem, config: Sharing) -> tuple[State, Info]:
    """`step` over the leading axis of `observations`."""
    return jax.lax.scan(lambda state, y: step(state, y, problem, config), state, observations)
