"""Algorithm 1 of Hall and Willett: the background and foreground of Poisson video.

Steps follow equation 3 with D = ½‖·‖², so the penalty is multiplied by the step size.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jbgs.dfs import fixed_share
from jbgs.dfs.dynamics import Dynamics, compass
from jbgs.dfs.fixed_share import Problem, Sharing
from jbgs.ops.settings import settings, static
from jbgs.ops.tv import total_variation, tv_prox

Image = Float[Array, "height width"]


@settings
class Bank:
    """The experts of the background or of the foreground."""

    step_size: float
    """η_t is the larger of this and 1/(t + 10). Larger first steps would blow up dark pixels."""
    penalty: float
    """τ of equations 8 and 9."""
    lower: float
    """The least value in B or F."""
    dynamics: Dynamics = static()
    sharing: Sharing = Sharing()


@settings
class Published:
    """Algorithm 1. The paper gives no constants; these suit its experiment, with about 1.5 counts a pixel."""

    background: Bank = Bank(0.015, 0.05, 0.2, compass(1 / 50))
    foreground: Bank = Bank(0.2, 0.15, 0.0, compass(1))
    stability: float = 0.01
    """γ of equations 5 and 7."""
    soft_threshold: float = 0.02
    mask_threshold: float = 1.0
    """The foreground, in counts, above which a pixel is in the mask."""
    iterations: int = static(default=3)
    """Of FISTA, for each proximal step."""


class State(NamedTuple):
    background: fixed_share.State
    foreground: fixed_share.State
    support: Float[Array, "*shape"]
    """The number of frames behind the background."""
    dissent: Float[Array, "*shape"]
    """How long the foreground has covered it; only the adaptive form counts this."""


class Estimates(NamedTuple):
    """In counts. The filtered estimates, the paper's tildes, are for this frame; the predicted for the next."""

    background: Float[Array, "*frame height width"]
    foreground: Float[Array, "*frame height width"]
    predicted_background: Float[Array, "*frame height width"]
    predicted_foreground: Float[Array, "*frame height width"]
    mask: Bool[Array, "*frame height width"]
    background_weights: Float[Array, "*frame background_expert"]
    foreground_weights: Float[Array, "*frame foreground_expert"]


def background_fit(beta: Image, counts: Image, stability: ArrayLike) -> Float[Array, ""]:
    """Equation 5."""
    return jnp.sum(beta - counts * jnp.log(jnp.maximum(beta, 0) + stability))


def foreground_fit(phi: Image, counts: Image, beta: Image, stability: ArrayLike) -> Float[Array, ""]:
    """Equation 7."""
    return jnp.sum(phi - counts * jnp.log(jnp.maximum(phi, 0) / (beta + stability) + 1))


def soft_threshold(x: Array, amount: ArrayLike) -> Array:
    return x - jnp.clip(x, jnp.negative(amount), amount)


def init(shape: tuple[int, int], config: Published) -> State:
    background = fixed_share.init(jnp.ones(shape), len(config.background.dynamics))
    return State(
        background, fixed_share.init(jnp.zeros(shape), len(config.foreground.dynamics)), jnp.zeros(()), jnp.zeros(())
    )


def step(state: State, counts: Image, config: Published) -> tuple[State, Estimates]:
    """One pass of the outer loop."""
    time, gamma, back, fore = state.support + 1, config.stability, config.background, config.foreground

    def descend(bank: Bank, estimate: Image, rate: Image) -> Image:
        size = jnp.maximum(bank.step_size, 1 / (time + 10))
        gradient = 1 - counts / (jnp.maximum(rate, 0) + gamma)
        return tv_prox(estimate - size * gradient, size * bank.penalty, config.iterations, lower=bank.lower)[0]

    problem = Problem(
        lambda beta, y: background_fit(beta, y, gamma) + back.penalty * total_variation(beta),  # (8)
        lambda beta, _: descend(back, beta, beta),
        back.dynamics,
    )
    background, beta = fixed_share.step(state.background, counts, problem, back.sharing)
    problem = Problem(
        lambda phi, y: foreground_fit(phi, y, beta.filtered, gamma) + fore.penalty * total_variation(phi),  # (9)
        lambda phi, _: descend(fore, phi, beta.filtered + phi),
        lambda stack: soft_threshold(fore.dynamics(stack), config.soft_threshold),
    )
    foreground, phi = fixed_share.step(state.foreground, counts, problem, fore.sharing)
    mask = phi.filtered > config.mask_threshold
    estimates = Estimates(beta.filtered, phi.filtered, beta.predicted, phi.predicted, mask, beta.weights, phi.weights)
    return State(background, foreground, time, state.dissent), estimates
