"""Telling when the scene has a new look: new light, or another camera's view."""

import jax.numpy as jnp
from jaxtyping import Array, Bool

from jbgs.fast.colour import DARK, expose, exposure_gain, opponent
from jbgs.fast.expectation import Expectation
from jbgs.fast.scene import Small
from jbgs.ops.resample import blur, gradient

_CHANGE = 0.12
"""A cell has changed if the log of a colour has by this much."""
_WIDE, _MOST = 0.2, 0.5
"""The shares of a picture that new light and a cut must change."""
_RELATED = 0.5
"""Light keeps the texture of what it changes at least this well."""
_KEPT = 0.12
"""Something in front of the scene leaves at least this share of its texture as it was."""
_TEXTURE = 0.002


def _changed(small: Small, other: Small) -> Bool[Array, "rows columns"]:
    return (jnp.abs(small - other) > _CHANGE * (jnp.maximum(small, other) + 5 * DARK)).any(axis=0)


def lit(expectation: Expectation) -> Small:
    """The expected background at the coarse size."""
    return jnp.clip(expose(expectation.small, expectation.gain), 0, 1)


def differs_widely(small: Small, other: Small) -> Bool[Array, ""]:
    """Whether enough differs for a change of look."""
    return _changed(small, other).mean() > _WIDE


def novelty(
    small: Small, previous: Small, plate: Small, has_settled: Bool[Array, ""], moves: Bool[Array, ""]
) -> tuple[Bool[Array, ""], Bool[Array, ""]]:
    """Whether a picture that differs widely from the expected `plate` shows new light, and whether it shows a cut.

    Something in front of the scene comes by degrees. So what fills the picture is a cut only if it came at once
    upon a clear scene or one whose camera `moves`, or if it `has_settled`.
    """
    # Light is smooth, and leaves that sway are not.
    sudden, changed = _changed(*blur(jnp.stack([small, previous]), 2.0)).mean(), _changed(small, plate)
    down, across = gradient(jnp.log(opponent(jnp.stack([small, plate]))[0] + 2 * DARK))
    energy = (down**2 + across**2).sum(axis=0)
    agreement, texture = 2 * (down[0] * down[1] + across[0] * across[1]) / (energy + 1e-6), energy / (energy + _TEXTURE)
    is_related = (agreement * texture * changed).sum() > _RELATED * (texture * changed).sum()
    is_kept = (texture * ((agreement > 0.7) & ~changed)).sum() > _KEPT * texture.sum()
    was_clear = ~differs_widely(previous, expose(plate, exposure_gain(previous, plate)))
    has_come = has_settled | ((was_clear | moves) & (_changed(small, previous).mean() > _MOST))
    return is_related & (sudden > _WIDE), ~is_related & ~is_kept & has_come
