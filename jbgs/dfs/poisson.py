"""Algorithm 1 of Hall and Willett: the background and foreground of Poisson video.

Steps follow equation 3 with D = ½‖·‖², so the penalty is multiplied by the step size.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbgs.dfs import fixed_share
from jbgs.dfs.dynamics import Dynamics, compass
from jbgs.dfs.estimates import Estimates, Image, soft_threshold
from jbgs.dfs.fixed_share import Problem, Sharing
from jbgs.ops.tv import total_variation, tv_prox
from jbgs.settings import Count, NotNegative, Positive, settings, static


@settings(tag="dfs.bank")
class Bank:
    """The experts of the background or of the foreground."""

    step_size: NotNegative
    """η_t is the larger of this and 1/(t + 10). Larger first steps would blow up dark pixels."""
    penalty: NotNegative
    """τ of equations 8 and 9."""
    lower: NotNegative
    """The least value in B or F."""
    dynamics: Dynamics = static()
    """Φ: the motion that each expert assumes."""
    sharing: Sharing = Sharing()
    """How the experts are weighted."""


@settings(tag="dfs.published")
class Published:
    """Algorithm 1. The paper gives no constants; these suit its experiment, with about 1.5 counts a pixel."""

    background: Bank = Bank(0.015, 0.05, 0.2, compass(1 / 50))
    """The N₁ experts of the background β."""
    foreground: Bank = Bank(0.2, 0.15, 0.0, compass(1))
    """The N₂ experts of the foreground φ."""
    stability: Positive = 0.01
    """γ of equations 5 and 7."""
    soft_threshold: NotNegative = 0.02
    """The counts that the foreground loses in each frame, which keeps it sparse."""
    mask_threshold: NotNegative = 1.0
    """The foreground, in counts, above which a pixel is in the mask."""
    iterations: Count = static(default=3)
    """The FISTA iterations of each proximal step."""


class PublishedState(NamedTuple):
    """What `Published` carries from one frame to the next."""

    background: fixed_share.State
    """The experts of the background."""
    foreground: fixed_share.State
    """The experts of the foreground."""
    time: Float[Array, "*batch"]
    """t: the frames so far."""


def background_fit(beta: Image, counts: Image, observed: Image, stability: ArrayLike) -> Float[Array, ""]:
    """Equation 5, over the observed pixels."""
    return jnp.sum(observed * beta - counts * jnp.log(jnp.maximum(beta, 0) + stability))


def foreground_fit(phi: Image, counts: Image, observed: Image, beta: Image, stability: ArrayLike) -> Float[Array, ""]:
    """Equation 7, over the observed pixels."""
    return jnp.sum(observed * phi - counts * jnp.log(jnp.maximum(phi, 0) / (beta + stability) + 1))


def init(shape: tuple[int, int], config: Published) -> PublishedState:
    """A background of 1 count, and no foreground."""
    background = fixed_share.init(jnp.ones(shape), len(config.background.dynamics))
    foreground = fixed_share.init(jnp.zeros(shape), len(config.foreground.dynamics))
    return PublishedState(background, foreground, jnp.zeros(()))


def step(state: PublishedState, counts: Image, observed: Image, config: Published) -> tuple[PublishedState, Estimates]:
    """One pass of the outer loop. `observed` is 1, except that it and the counts are 0 where a pixel is missing."""
    time, gamma, back, fore = state.time + 1, config.stability, config.background, config.foreground

    def descend(bank: Bank, estimate: Image, rate: Image) -> Image:
        size = jnp.maximum(bank.step_size, 1 / (time + 10))
        gradient = observed - counts / (jnp.maximum(rate, 0) + gamma)
        return tv_prox(estimate - size * gradient, size * bank.penalty, config.iterations, lower=bank.lower)[0]

    problem = Problem(
        lambda beta, y: background_fit(beta, y, observed, gamma) + back.penalty * total_variation(beta),  # (8)
        lambda beta, _: descend(back, beta, beta),
        back.dynamics,
    )
    background, beta = fixed_share.step(state.background, counts, problem, back.sharing)
    problem = Problem(
        lambda phi, y: (
            foreground_fit(phi, y, observed, beta.filtered, gamma) + fore.penalty * total_variation(phi)
        ),  # (9)
        lambda phi, _: descend(fore, phi, beta.filtered + phi),
        lambda stack: soft_threshold(fore.dynamics(stack), config.soft_threshold),
    )
    foreground, phi = fixed_share.step(state.foreground, counts, problem, fore.sharing)
    mask = phi.filtered > config.mask_threshold
    estimates = Estimates(beta.filtered, phi.filtered, beta.predicted, phi.predicted, mask, beta.weights, phi.weights)
    return PublishedState(background, foreground, time), estimates
