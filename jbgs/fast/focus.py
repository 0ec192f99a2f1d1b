"""Sparing the decider the rows and columns of a picture in which nothing differs from the background."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jbgs.fast.colour import opponent
from jbgs.fast.decision import NOTHING, Decision, Plane
from jbgs.fast.plate import Prior
from jbgs.fast.scene import Picture
from jbgs.method import Size
from jbgs.ops.fusion import stored, unfused
from jbgs.ops.gather import take_unchecked
from jbgs.ops.windows import box_mean

_STRIP = 16
"""Rows and columns are kept in strips of the U-Net's coarsest cell, so that its cells hold the same pixels."""
_LEAST_STRIPS = 6
_DEVIATIONS, _FLOOR = 3, 0.015
_WIDE_FLOOR = 0.012
"""Something wide is found at a contrast that no single pixel would prove."""


def largest_change(picture: Picture, prior: Prior | Picture) -> Plane:
    """Each pixel's largest difference in any colour."""
    red, green, blue = jnp.abs(picture - prior[:3])
    return jnp.maximum(jnp.maximum(red, green), blue)


def beyond_noise(change: Plane, prior: Prior) -> Plane:
    """Above 0 where noise does not explain a pixel's change."""
    return change - _DEVIATIONS * (prior[3] + prior[4]) - _FLOOR


def _excess(picture: Picture, prior: Prior, sensitivity: Float[Array, ""]) -> Plane:
    """Above 0 wherever the decider might mark something."""
    wide = sensitivity * jnp.abs(box_mean(opponent(picture - prior[:3])[0], 2)) - prior[3] - prior[5] - _WIDE_FLOOR
    return stored(jnp.maximum(beyond_noise(sensitivity * largest_change(picture, prior), prior), wide))


def _needed(differs: Bool[Array, " line"]) -> Bool[Array, " strip"]:
    """The strips in which something differs, and their neighbours."""
    strips = jnp.pad(differs, (_STRIP, _STRIP + -len(differs) % _STRIP)).reshape(-1, _STRIP).any(axis=1)
    return strips[:-2] | strips[1:-1] | strips[2:]


def _lines(strips: Int[Array, " strip"]) -> Int[Array, " line"]:
    return (_STRIP * strips[:, None] + jnp.arange(_STRIP, dtype=jnp.int32)[None]).ravel()


def _packing(needed: Bool[Array, " strip"], length: int) -> tuple[Int[Array, " packed"], Int[Array, " line"]]:
    """The lines of the half of the strips that is nearest to those needed, and each line's place there, or below 0."""
    count, room, strips = len(needed), len(needed) // 2, np.arange(len(needed), dtype=np.int32)
    distance = jnp.where(needed[None], np.abs(strips[:, None] - strips), count).min(axis=1) * count + strips
    is_kept = (distance[None] < distance[:, None]).sum(axis=1) < room
    ranks = jnp.cumsum(is_kept, dtype=jnp.int32)
    kept = (ranks[None] <= strips[:room, None]).sum(axis=1, dtype=jnp.int32)
    return jnp.minimum(_lines(kept), length - 1), _lines(ranks * is_kept - 1)[:length]


def _taken(
    planes: Float[Array, "*plane height width"], rows: Int[Array, " row"], columns: Int[Array, " column"]
) -> Array:
    """These rows and columns. One below 0 holds `NOTHING`."""
    height, width = planes.shape[-2:]

    def take(flat: Array, rows: Array, columns: Array) -> Array:
        first = jnp.arange(0, len(flat), height * width)[:, None, None]
        rows, columns = rows[None, :, None], columns[None, None]
        values = take_unchecked(flat, first + width * jnp.maximum(rows, 0) + jnp.maximum(columns, 0))
        return jnp.where(jnp.minimum(rows, columns) < 0, NOTHING, values)

    return unfused(take, planes.ravel(), rows, columns).reshape(*planes.shape[:-2], len(rows), len(columns))


def focused[Logits](
    judge: Callable[[Picture, Prior], Logits], picture: Picture, prior: Prior, frame_size: Size, config: Decision
) -> Logits:
    """`judge(picture, prior)`. If half of the rows and of the columns hold all that differs, only those are judged.

    That needs a second network to be compiled, which pays only for frames beyond the working size.
    """
    size = picture.shape[1:]
    if size == frame_size or min(size) < _LEAST_STRIPS * _STRIP:
        return judge(picture, prior)
    excess = _excess(picture, prior, jnp.maximum(config.sensitivity, 1))
    needed = [_needed(excess.max(axis=axis) > 0) for axis in (1, 0)]

    def packed() -> Logits:
        kept, places = zip(*map(_packing, needed, size), strict=True)
        return jax.tree.map(lambda x: _taken(x, *places), judge(_taken(picture, *kept), _taken(prior, *kept)))

    def nothing() -> Logits:
        return jax.tree.map(lambda x: jnp.full_like(x, NOTHING), jax.eval_shape(whole))

    whole = jax.jit(lambda: judge(picture, prior))
    rows_overflow, columns_overflow = (x.sum() > len(x) // 2 for x in needed)
    return jax.lax.switch(jnp.int32(needed[0].any()) + (rows_overflow | columns_overflow), [nothing, packed, whole])
