"""The decider: a small U-Net that turns the experts' estimates into a mask and a clean foreground."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.dfs.adaptive.blocks import joined, over_pixels
from jbgs.dfs.adaptive.cues import CANDIDATES, Evidence, cues
from jbgs.dfs.estimates import Image
from jbgs.ops.fusion import unfused
from jbgs.ops.unet import UNet, shipped_weights
from jbgs.ops.windows import local_max

NETWORK = UNet(32, ((32, 1), (32, 1), (32, 1)), 5 + CANDIDATES)
"""For each block it gives the logits of a change in its four pixels, that of a ghost, and those of the candidates."""
STARK = 0.7
"""The contrast, as a share of the background, from which an outline is sharpened. Most real objects have less."""
OUTLINE, OUTLINE_WIDTH, SHARPENING = 0.42, 0.2, 4.0
"""The outline lies at this share of the nearby peak, give or take its width, and moves a logit by at most so much."""


class Verdict(NamedTuple):
    change: Image
    """The log of the odds that the pixel shows something other than the background."""
    ghost: Image
    """The chance that such a change is the background's fault: it holds an object that has left."""
    foreground: Image


def blend(logits: Float[Array, "10 *block"], candidates: Float[Array, "4 10 *block"]) -> Float[Array, "4 *block"]:
    """A weighted mean of 0 and all candidates but the last, plus a share of the last."""
    *odds, last = jnp.unstack(unfused(lambda x: jnp.exp(jnp.clip(x, -20, 20)), logits))
    total = sum(odds, jnp.ones(()))
    shares = [*(x / total for x in odds), last / (1 + last)]
    return sum((share[None] * candidates[:, i] for i, share in enumerate(shares)), jnp.zeros(()))


def sharpened(change: Image, evidence: Evidence) -> Image:
    """The logits, with the outline of a very bright or dark object moved to where the experts' estimate falls off.

    The network rounds such an outline, but the experts have it to the pixel.
    """
    size = jnp.abs(evidence.own[0] + evidence.other[0]) / 2
    peak = local_max(size, 2) + 1e-9
    is_stark = jnp.clip(2 * (peak / evidence.variance - STARK), 0, 1) * (local_max(change, 1) > 0)
    return change + SHARPENING * is_stark * jnp.clip((size / peak - OUTLINE) / OUTLINE_WIDTH, -1, 1)


def decide(evidence: Evidence) -> Verdict:
    (inputs, candidates), shape = cues(evidence), evidence.residual.shape
    outputs = jnp.asarray(NETWORK.apply({"params": shipped_weights(__package__)}, inputs[None]))[0]
    logits = unfused(lambda x: jnp.moveaxis(x, -1, 0), outputs)
    ghost = over_pixels(jax.nn.sigmoid(logits[4]), 2, shape)
    return Verdict(joined(logits[:4], shape), ghost, joined(blend(logits[5:], candidates), shape))
