"""What a sharp plate expects of a large frame, and how that is found for a still camera."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jbgs.fast.colour import expose, expose_like
from jbgs.fast.expectation import Expectation
from jbgs.fast.scene import Picture, Scene, Sharp
from jbgs.method import Size
from jbgs.ops.fusion import transposed, unfused
from jbgs.ops.gather import take_unchecked
from jbgs.ops.pixels import to_unit

BLOCK = 8
"""Changes are looked for in squares of this side."""
Blocks = Float[Array, "rows columns"]
Frame = Shaped[Array, "height width 3"]


class Window(NamedTuple):
    """A part of the plate."""

    colours: Picture
    """Under the frame's exposure."""
    deviations: Float[Array, "2 height width"]
    known: Bool[Array, "height width"] | bool


class Reference(NamedTuple):
    change: Blocks
    """Each block's largest difference in any colour."""
    tolerance: Blocks
    window: Callable[[Picture, Int[Array, ""], Int[Array, ""]], Window]
    """For a part of the frame, with its top and its left."""
    whole: Frame
    """The plate under its own exposure, or the frame where there is none."""
    reduced: Picture
    """The same at the working size."""
    expected: Picture
    """The background at that size, under the frame's exposure."""
    known: Float[Array, "rows columns"]
    """1 where there is a plate, at the working size."""


def blocks_of(size: Size) -> Size:
    """The number of blocks down and across."""
    return math.ceil(size[0] / BLOCK), math.ceil(size[1] / BLOCK)


def _largest_changes(frame: Frame, plates: Array, look: Array, gain: Array) -> Blocks:
    """Rows are taken first, as they are contiguous."""
    height, width, _ = frame.shape
    rows = np.minimum(np.arange(height + -height % BLOCK, dtype=np.int32), height - 1).reshape(-1, BLOCK).T

    def over_rows(seen: Array, known: Array, first: Array, gains: Array) -> Array:
        pairs = ((to_unit(take_unchecked(seen, i)), to_unit(take_unchecked(known, first + i))) for i in rows)
        return functools.reduce(jnp.maximum, (jnp.abs(x - jnp.minimum(expose(y, gains), 1)) for x, y in pairs))

    lines = frame.reshape(height, -1), plates.reshape(-1, 3 * width)
    changes = unfused(over_rows, *lines, look * height, jnp.tile(gain.ravel(), width)[None])
    return jnp.pad(changes, ((0, 0), (0, -width % BLOCK * 3))).reshape(*blocks_of((height, width)), -1).max(axis=2)


def planes_at(frames: Array, index: Array | int, top: Array, left: Array, size: tuple[int, ...]) -> Picture:
    """A window of one of several frames."""
    corner = tuple(map(jnp.int32, (index, top, left, 0)))
    return transposed(to_unit(jax.lax.dynamic_slice(frames, corner, (1, *size, 3))[0]), (2, 0, 1))


def for_still_camera(scene: Scene, sharp: Sharp, frame: Frame, expectation: Expectation) -> Reference:
    (colours, deviations, tolerance), look, gain = map(jnp.asarray, sharp), expectation.look, expectation.gain

    def window(seen: Picture, top: Array, left: Array) -> Window:
        roots = jax.lax.dynamic_slice(deviations, (look, jnp.int32(0), top, left), (1, 2, *seen.shape[1:]))[0]
        plate = planes_at(colours, look, top, left, seen.shape[1:])
        return Window(expose_like(seen, plate, gain), to_unit(roots) ** 2, True)

    change, reduced = _largest_changes(frame, colours, look, gain), jnp.asarray(scene.plates)[look, :3]
    expected, known = expectation.prior[:3], jnp.ones_like(reduced[0])
    return Reference(change, tolerance[look], window, colours[look], reduced, expected, known)
