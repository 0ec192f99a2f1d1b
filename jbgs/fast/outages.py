"""Frames that do not show the scene: blank ones, a recorder's "no signal", static, frozen ones, and other scenes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.fast.colour import DARK, Gain, expose
from jbgs.fast.scene import Frozen, Picture, Small
from jbgs.ops.order import median
from jbgs.ops.resample import Image, blur, gradient
from jbgs.ops.windows import box_mean

FLAT = 0.85
"""The share of a blank frame that has one colour. The rest may be a caption."""
MOVED = 0.09
"""A mean change of 3×3 cells above this is a movement, and not what compression does to a frozen picture."""
_medians = jax.vmap(median)


def flatness(pictures: Image, middle: Callable[[Any], Any] = _medians) -> Image:
    """The share of each picture that has its commonest colour. `middle` takes medians along the last axis."""
    values = pictures[..., ::2, ::2].reshape(*pictures.shape[:-2], -1)
    return (abs(values - middle(values)[..., None]).max(axis=-2) < 0.015).mean(axis=-1)


def _evenness(small: Small) -> Float[Array, ""]:
    """The share of a picture that is just like its neighbours, as in a test pattern."""
    return ((jnp.abs(jnp.diff(small[1], axis=0))[:, 1:] + jnp.abs(jnp.diff(small[1], axis=1))[1:]) < 0.002).mean()


def _is_static(picture: Picture, small: Small, plate: Small) -> Bool[Array, ""]:
    """Whether a picture is the strong, even noise of a receiver without a signal."""
    grey, coarse, known = (x[1] - x[1].mean() for x in (picture[:, ::2, ::2], small, plate))
    has_shapes = (coarse[2:] * coarse[:-2]).mean() > 0.3 * coarse.var()
    is_the_scene = (coarse * known).mean() > 0.3 * coarse.std() * known.std()
    return (grey.std() > 0.1) & ~has_shapes & ~is_the_scene


def is_outage(picture: Picture, small: Small, plate: Small, gain: Gain, frozen: Frozen | None) -> Bool[Array, ""]:
    """Whether a frame is flat where its plate is not, or is static, a test pattern or a frozen picture."""
    unlike = (flatness(plate) < 0.5) | (jnp.abs(jnp.log(gain)).max() > 1.2)
    blank = ((flatness(small) > FLAT) & unlike) | _is_static(picture, small, plate)
    blank |= (_evenness(small) > 0.7) & (_evenness(plate) < 0.3) & (small.std() > 0.25)
    if frozen is None:
        return blank
    change = jnp.asarray(frozen.thumbnails) - small[None]
    is_close = jnp.abs(change).mean(axis=(1, 2, 3)) < frozen.tolerance
    return blank | (is_close & (jnp.abs(box_mean(change, 1)).max(axis=(1, 2, 3)) < MOVED)).any()


def is_elsewhere(small: Small, plate: Small, gain: Gain) -> Bool[Array, ""]:
    """Whether a frame shows another scene, since no part of it has the plate's texture and little has its colour."""
    expected = expose(plate, gain)
    down, across = gradient(jnp.log(jnp.maximum(jnp.stack([small, expected]).mean(axis=1), 0) + DARK))
    shared, energy = 2 * (down[0] * down[1] + across[0] * across[1]), (down**2 + across**2).sum(axis=0)
    agreement, change = blur(jnp.stack([shared - 0.6 * (energy + 1e-4), jnp.abs(small - expected).max(axis=0)]), 3.0)
    return ((agreement > 0).mean() < 0.01) & ((change < 0.04).mean() < 0.1)
