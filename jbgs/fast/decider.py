"""The decider: a small U-Net that tells objects from light, shadows, waves and noise. See docs/decider.md."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Shaped

from jbgs.fast.colour import DARK, opponent
from jbgs.fast.cues import cues
from jbgs.fast.outline import join_false_ghosts, snap
from jbgs.fast.plate import Prior
from jbgs.fast.weights import shipped_weights
from jbgs.ops.pixels import to_unit
from jbgs.train import Params

_FIRST_CHANNELS = 32
_LEVELS = (32, 2), (48, 2), (64, 3)
"""Channels and residual blocks on the way down. Each level halves the sides."""
_OFFSET, _DARK_OFFSET = -0.9, 2.5
"""Training punishes a miss more than a false mark, and a marked shadow most. These take that out of the logits."""
_MULTIPLE = 2 ** (len(_LEVELS) + 1)


def _unfold(x: Float[Array, "batch rows columns channel"]) -> Float[Array, "batch height width quarter"]:
    batch, rows, columns, _ = x.shape
    return x.reshape(batch, rows, columns, 2, -1).swapaxes(2, 3).reshape(batch, 2 * rows, 2 * columns, -1)


class Decider(nn.Module):
    """From cues to two logits for each pixel: that it shows an object, and that the background holds one by mistake."""

    @nn.compact
    def __call__(self, x: Float[Array, "batch rows columns cue"]) -> Float[Array, "batch rows columns 8"]:
        """The two logits of each of a block's four pixels in turn."""

        def block(x: Array) -> Array:
            return nn.relu(x + nn.Conv(x.shape[-1], (3, 3))(x))

        x, skips = nn.relu(nn.Dense(_FIRST_CHANNELS)(x)), []
        for channels, blocks in _LEVELS:
            skips.append(x)
            x = nn.relu(nn.Conv(channels, (2, 2), 2)(x))
            for _ in range(blocks):
                x = block(x)
        for skip in skips[::-1]:
            x = block(nn.relu(skip + _unfold(nn.Dense(4 * skip.shape[-1])(x))))
        return nn.Dense(8, kernel_init=nn.initializers.zeros, bias_init=nn.initializers.constant(-3))(x)


def logits(
    picture: Float[Array, "3 height width"], prior: Prior, weights: Params | None = None
) -> tuple[Float[Array, "height width"], Float[Array, "height width"]]:
    """For a picture of any size: the logits of an object, and of a ghost in the prior."""
    _, height, width = picture.shape
    margins = (0, 0), (0, -height % _MULTIPLE), (0, -width % _MULTIPLE)
    inputs = cues(*(jnp.pad(x.astype(jnp.float32), margins, "edge") for x in (picture, prior)))
    # An accelerator would otherwise round products, and so give other masks than a CPU.
    with jax.default_matmul_precision("highest"):
        output = Decider().apply({"params": shipped_weights() if weights is None else weights}, inputs[None])
    objects, ghosts = jnp.unstack(_unfold(jnp.asarray(output))[0, :height, :width], axis=-1)
    luma, expected = opponent(picture)[0], opponent(prior[:3])[0]
    darkening = jnp.clip((0.85 * expected - luma - 2 * prior[3]) / (expected / 4 + DARK), 0, 1)
    return objects + _OFFSET + _DARK_OFFSET * darkening, ghosts


def foreground(
    picture: Float[Array, "3 height width"], prior: Prior, weights: Params | None = None
) -> Float[Array, "height width"]:
    """The logit of foreground, against a prior that has been cleaned of ghosts."""
    return snap(join_false_ghosts(*logits(picture, prior, weights)), picture, prior)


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
