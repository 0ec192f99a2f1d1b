"""Frames that do not show the scene: blank ones, a recorder's "no signal", static, and frozen ones."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jbgs.fast.colour import Gain
from jbgs.fast.scene import Frozen, Picture, Small
from jbgs.ops.order import median

_FLAT = 0.85
"""The share of a blank frame that has one colour. The rest may be a caption."""
_LEAST_RUN, _LEAST_SECONDS = 4, 0.5
"""Shorter runs of equal frames come from a change of the frame rate."""
_MOST_FROZEN = 16


def flatness(small: Small) -> Float[Array, ""]:
    """The share of a picture that has its commonest colour."""
    values = small[:, ::2, ::2].reshape(3, -1)
    return (jnp.abs(values - jax.vmap(median)(values)[:, None]).max(axis=0) < 0.015).mean()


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
    blank = ((flatness(small) > _FLAT) & unlike) | _is_static(picture, small, plate)
    blank |= (_evenness(small) > 0.7) & (_evenness(plate) < 0.3) & (small.std() > 0.25)
    if frozen is None:
        return blank
    return blank | (jnp.abs(frozen.thumbnails - small[None]).mean(axis=(1, 2, 3)).min() < frozen.tolerance)


def find_frozen(
    thumbnails: Float[np.ndarray, "frame 3 rows columns"], seconds: Float[np.ndarray, " frame"]
) -> tuple[Bool[np.ndarray, " frame"], Frozen | None]:
    """Which frames only repeat a frozen picture, and those pictures.

    Only a camera whose live frames always differ nearly everywhere can be known to be frozen. Footage without
    noise repeats itself whenever nothing moves.
    """
    repeats, changes = np.zeros(len(thumbnails), bool), np.abs(np.diff(thumbnails, axis=0))
    if len(changes) < 2 * _LEAST_RUN:
        return repeats, None
    noise = np.median(changes[:, 1].reshape(len(changes), -1), axis=1)
    usual = np.quantile(noise, 0.8)
    tolerance = 0.2 * usual
    same = changes.mean(axis=(1, 2, 3)) < tolerance
    if usual < 1e-4 or np.quantile(noise[~same], 0.1) < 2 * tolerance:
        return repeats, None
    pictures = []
    for is_same, group in itertools.groupby(range(len(same)), same.__getitem__):
        run = list(group)
        if is_same and len(run) + 1 >= _LEAST_RUN and seconds[run[-1] + 1] - seconds[run[0]] >= _LEAST_SECONDS:
            repeats[run[0] + 1 : run[-1] + 2] = True
            pictures.append(thumbnails[run[-1]])
    return repeats, Frozen(np.stack(pictures), np.asarray(tolerance, np.float32)) if pictures else None


def join_frozen(parts: list[Frozen]) -> Frozen | None:
    """Those of several chapters as one."""
    if not parts:
        return None
    thumbnails = np.concatenate([part.thumbnails for part in parts])[:_MOST_FROZEN]
    return Frozen(thumbnails, np.asarray(min(float(part.tolerance) for part in parts), np.float32))
