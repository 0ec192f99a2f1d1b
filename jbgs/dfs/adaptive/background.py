"""The background's experts, and what they may learn from: not an object, unless that turns out to belong."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.dfs import fixed_share
from jbgs.dfs.adaptive.blocks import over_pixels
from jbgs.dfs.adaptive.config import Adaptive
from jbgs.dfs.adaptive.foreground import CELL
from jbgs.dfs.adaptive.noise import Noise, depth
from jbgs.dfs.dynamics import Dynamics
from jbgs.dfs.estimates import Image
from jbgs.dfs.fixed_share import Problem
from jbgs.ops.tv import total_variation, tv_prox
from jbgs.ops.windows import box_mean, dilate

COVERED, MARGIN = 0.3, 5
"""The chance of a change from which a pixel is left out, with the square of this side around it."""
GHOST_HASTE = 5
"""The frames of support that a sure ghost undoes in one. More would wear down someone who stands."""
GHOSTLY = 0.6
"""The chance of a ghost from which it counts. A plain object before a texture reaches nearly that."""
NEW_SCENE = 2 / 3
"""A change of more than this share of the picture is no object, and is treated as a ghost."""
FORGIVING = 0.9
"""The share of its dissent that a pixel keeps in a frame in which it is not covered."""
GRACE = 6.0
"""The frames that a pixel takes in, whatever they show, after it has started afresh. Its dissent counts them down."""
STILL = 0.1
"""Pixels a frame, below which an expert counts as standing."""
SPOT, EARLY = 8, 35
"""The radius within which a bright spot stands out, and the support up to which it may be a flash."""
MEMORY_DECAY = 1 / 4
"""The memory shrinks as this power of the light, since in more light smaller changes show."""
SMEAR = 0.15
"""The share of the fine detail's energy that a drift loses, for each squared pixel that it has gone."""
RIM = 4
"""Pixels from the border, within which a drift brings new content in, so that the memory is shorter."""
Chances = Float[Array, "2 height width"]
"""Of a change, and that such a change is a ghost."""
Mask = Bool[Array, "height width"]


class Keeper(NamedTuple):
    """The background between two frames."""

    bank: fixed_share.State
    support: Image
    dissent: Image


def predicted(bank: fixed_share.State) -> Image:
    """β̂ for the coming frame."""
    return jnp.maximum(fixed_share.mix(jnp.exp(bank.log_weights), bank.predictions), 0)


def _restlessness(dynamics: Dynamics) -> Float[Array, " expert"]:
    """How much each expert's dynamics change a picture of noise: about its speed, up to 1 pixel a frame."""
    pattern = jnp.broadcast_to(jnp.sin(jnp.arange(81.0) ** 2).reshape(9, 9), (len(dynamics), 9, 9))
    return jnp.abs(dynamics(pattern) - pattern).mean(axis=(1, 2)) / jnp.abs(pattern).mean()


def _memory(bank: fixed_share.State, beta: Image, noise: Noise, config: Adaptive) -> Image:
    """The most frames to average. For n of them the noise is variance/n, and the smear grows as n²."""
    speed = jnp.exp(bank.log_weights) @ _restlessness(config.background_dynamics)
    fine = box_mean((beta - box_mean(beta, 1)) ** 2, 1)
    before_smearing = jnp.exp(jnp.log(noise.variance / (SMEAR * speed**2 * fine + 1e-12)) / 3)
    frames = jnp.minimum(config.memory * noise.light**-MEMORY_DECAY, before_smearing)
    return jnp.maximum(frames * jnp.minimum((1 + depth(beta)) / RIM, 1), 2)


def was_lit(beta: Image, phi: Image, support: Image) -> Mask:
    """Where a young background has a bright spot that has gone out: a source that was lit in the first frames."""
    both = jnp.stack([beta, beta + phi])
    around = box_mean(both, SPOT)
    spot, left = both - around
    return (support < EARLY) & (phi < 0) & (spot > around[0] / 3) & (jnp.abs(left) < spot / 2)


def stillness(fore: fixed_share.State, dynamics: Dynamics) -> Image:
    """From 0, where the foreground moves, to 1, where its still experts have at least an equal share of the weight."""
    is_still = _restlessness(dynamics) < STILL
    share = len(dynamics) * jnp.tensordot(is_still.astype(fore.log_weights.dtype), jnp.exp(fore.log_weights), 1)
    return over_pixels(jnp.where(is_still.any(), jnp.minimum(share, 1), 1), CELL, fore.predictions.shape[1:])


def _contest(keeper: Keeper, seen: Image, chances: Chances, still: Image, config: Adaptive) -> tuple[Mask, Mask, Image]:
    """What is covered, what starts afresh, and the new dissent. A ghost soon goes, and any change wins in the end."""
    (change, ghost), (_, support, dissent) = chances, keeper
    # Judged over a region, since single places of a real object look like a ghost too.
    ghosts, changes = box_mean(jnp.stack([change * ghost, change]), MARGIN - 1)
    ghost = jnp.where(change.mean() > NEW_SCENE, 1, ghosts / (changes + 1e-3))
    ghostly = (jnp.maximum(ghost - GHOSTLY, 0) / (1 - GHOSTLY)) ** 2
    covered = dilate(change > COVERED, MARGIN) & (support >= 1) & (dissent >= 0)
    # A background of few frames is as likely to be the object as what covers it, and so gives way much sooner.
    doubt = GRACE / (support + GRACE)
    # What moves is no ghost, and would drag its own image along.
    haste = 1 / config.patience + still * (doubt + ghostly * GHOST_HASTE)
    dissent = jnp.where(covered, dissent + seen * haste, FORGIVING * dissent)
    dissent = jnp.where(keeper.dissent < 0, jnp.minimum(keeper.dissent + seen, 0), dissent)
    # Neighbours that are well on their way go along, or the background would be left in specks.
    afresh = covered & (seen > 0) & dilate(covered & (dissent >= support), 2 * MARGIN - 1) & (2 * dissent >= support)
    return covered & ~afresh, afresh, jnp.where(afresh, -GRACE, dissent)


def step(
    keeper: Keeper,
    beta: Image,
    counts: Image,
    seen: Image,
    chances: Chances,
    still: Image,
    noise: Noise,
    config: Adaptive,
) -> tuple[Keeper, fixed_share.Info, Mask]:
    """One frame, for which `beta` was predicted. It ignores what is covered, so there is no trail.

    The last result says where it has started afresh.
    """
    covered, afresh, dissent = _contest(keeper, seen, chances, still, config)
    taken = seen * jnp.where(covered, 0, 1)
    support = jnp.minimum(jnp.where(afresh, 0, keeper.support) + taken, config.memory)
    averaged = jnp.clip(support, 1, _memory(keeper.bank, beta, noise, config))
    size = taken / averaged
    # Detail that stands above the noise needs less smoothing.
    deviation, detail = jnp.sqrt(noise.variance / averaged), total_variation(beta) / beta.size
    weight = config.background_penalty * size * deviation**2 / (deviation + detail)
    precision = taken / noise.variance
    problem = Problem(
        lambda beta, y: jnp.sum(precision * (y - beta) ** 2) / 2,
        lambda beta, y: tv_prox(beta + size * (y - beta), weight, (config.iterations + 1) // 2, lower=0.0)[0],
        config.background_dynamics,
    )
    bank, info = fixed_share.step(keeper.bank, counts, problem, config.background_sharing)
    return Keeper(bank, support, dissent), info, afresh
