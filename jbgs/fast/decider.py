"""The decider: a small U-Net that tells objects from light, shadows, waves and noise. See docs/decider.md."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jbgs.fast.colour import DARK, opponent
from jbgs.fast.cues import cues
from jbgs.fast.plate import Prior
from jbgs.ops.fusion import transposed
from jbgs.ops.pixels import to_unit
from jbgs.ops.unet import UNet, shipped_weights
from jbgs.train import Params

DECIDER = UNet(first=32, levels=((32, 1), (48, 2), (64, 4)), outputs=8)
"""Two logits for each of a block's four pixels in turn."""
_OFFSET, _DARKER = -0.35, 1.6
"""Added to all logits, as training favours marks, and to those of much darker pixels. Real objects look like shadows
more often than generated ones do."""


def logits(
    picture: Float[Array, "3 height width"], prior: Prior, weights: Params | None = None, is_clean: bool = False
) -> tuple[Float[Array, "height width"], Float[Array, "height width"]]:
    """The logits of an object, and of a ghost in the prior. In a prior that `is_clean`, ghosts are taken to be rare."""
    _, height, width = picture.shape
    margins = (0, 0), (0, height % 2), (0, width % 2)
    picture, prior = (jnp.pad(x.astype(jnp.float32), margins, "edge") for x in (picture, prior))
    variables = {"params": shipped_weights("jbgs.fast") if weights is None else weights}
    output = jnp.asarray(DECIDER.apply(variables, cues(picture, prior, is_clean)[None]))[0]
    rows, columns, _ = output.shape
    objects, ghosts = (
        transposed(x, (0, 2, 1, 3)) for x in jnp.unstack(output.reshape(rows, columns, 2, 2, 2), axis=-1)
    )
    luma, expected = opponent(picture)[0], opponent(prior[:3])[0]
    darkening = jnp.clip((0.85 * expected - luma - 2 * prior[3]) / (expected / 4 + DARK), 0, 1)
    objects, ghosts = (x.reshape(luma.shape) + _OFFSET + _DARKER * darkening for x in (objects, ghosts))
    return objects[:height, :width], ghosts[:height, :width]


def foreground(
    picture: Float[Array, "3 height width"], prior: Prior, weights: Params | None = None
) -> Float[Array, "height width"]:
    """The logit of foreground, against a prior that has been cleaned of ghosts."""
    return logits(picture, prior, weights, is_clean=True)[0]


def decide(
    frame: Shaped[ArrayLike, "height width 3"],
    background: Shaped[ArrayLike, "height width 3"],
    noise: Float[ArrayLike, "..."] = 0.01,
    weights: Params | None = None,
) -> Float[Array, "height width"]:
    """The log of the odds that each pixel of `frame` shows an object: above 0 is foreground.

    Args:
        frame: one RGB picture. For several, use `jax.vmap`.
        background: the empty scene, at about the frame's exposure.
        noise: how far the background strays by itself, from 0 to 1. It is one number, or has the shape
            (height, width, 3) for the standard deviations of luma, of chroma and of blurred luma.
        weights: of `experiments/train_decider.py`, in place of the ones that ship with jbgs.
    """
    frame, background = to_unit(frame), to_unit(background)
    deviations = jnp.asarray(noise) * jnp.array([1, 0.5, 0.3]) if jnp.ndim(noise) == 0 else jnp.asarray(noise)
    if frame.shape != background.shape or frame.shape[2:] != (3,) or deviations.shape not in ((3,), frame.shape):
        shapes = f"{frame.shape}, {background.shape} and {jnp.shape(noise)}"
        raise ValueError(f"Frame, background and noise must each be (height, width, 3), not {shapes}.")
    prior = jnp.concatenate([background, jnp.broadcast_to(deviations, frame.shape)], axis=-1)
    return foreground(jnp.moveaxis(frame, -1, 0), jnp.moveaxis(prior, -1, 0), weights)
