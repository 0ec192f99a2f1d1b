"""Families of dynamics. A family maps a stack of images, one for each expert, to the stack a frame later."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs.ops.fusion import unfused
from jbgs.settings import settings, static

Stack = Float[Array, "expert height width"]
_DIRECTIONS = (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)


class Dynamics(Protocol):
    """A family of dynamics. It must be hashable, since it is a static setting; its length is the number of experts."""

    def __len__(self) -> int: ...

    def __call__(self, stack: Array) -> Array: ...


def _interpolate(shifts: Float[np.ndarray | Array, " shift"], axis: int, padded: Array) -> Array:
    """Lagrange interpolation on five pixels. It adds to the centre pixel, so that a constant stays exact."""
    view = {i: jax.lax.slice_in_dim(padded, 2 + i, padded.shape[axis] - 2 + i, axis=axis) for i in range(-2, 3)}
    result = view[0]
    for i in (-2, -1, 1, 2):
        weight: Any = math.prod((-shifts - j) / (i - j) for j in view if j != i)
        result += jnp.asarray(weight[:, None, None], padded.dtype) * (view[i] - view[0])
    return result


def _padded(stack: Stack, reach: int, periodic: bool) -> Array:
    margins = (0, 0), (reach, reach), (reach, reach)
    return unfused(lambda x: jnp.pad(x, margins, "wrap" if periodic else "edge"), stack)


def translate(stack: Stack, shifts: Float[Array, "#expert 2"], reach: int, periodic: bool = False) -> Stack:
    """As `Shifts`, for shifts that are known only when the program runs. None may pass `reach` and a half."""
    _, height, width = stack.shape
    whole, stack = jnp.clip(jnp.rint(shifts), -reach, reach), _padded(stack, reach + 2, periodic)
    if reach:
        corners, size = (reach - whole).astype(int), (len(stack) // len(shifts), height + 4, width + 4)
        stack = jnp.concatenate([jax.lax.dynamic_slice(stack, (k, *x), size) for k, x in enumerate(corners)])
    for axis in (1, 2):
        stack = unfused(lambda s, x, axis=axis: _interpolate(s, axis, x), (shifts - whole)[:, axis - 1], stack)
    return stack


@settings(tag="dfs.shifts")
class Shifts:
    """Translations. Parts of a pixel are interpolated to fourth order, as bilinear blur would add up."""

    velocities: tuple[tuple[float, float], ...] = static()
    """For each expert, pixels a frame down and to the right."""
    periodic: bool = static(default=False)
    """Wrap around. Otherwise what leaves is lost, and the border continues into what enters."""

    def __len__(self) -> int:
        return len(self.velocities)

    def __call__(self, stack: Stack) -> Stack:
        _, height, width = stack.shape
        whole = np.rint(self.velocities).astype(int)
        parts = np.array(self.velocities) - whole
        if parts.any():
            stack = _padded(stack, 2, self.periodic)
            for axis in (1, 2):
                stack = unfused(functools.partial(_interpolate, parts[:, axis - 1], axis), stack)
        if reach := int(np.abs(whole).max()):
            padded, corners = _padded(stack, reach, self.periodic), (reach - whole).tolist()
            stack = jnp.stack([padded[k, i : i + height, j : j + width] for k, (i, j) in enumerate(corners)])
        return stack


def compass(*speeds: float, periodic: bool = False) -> Shifts:
    """Standing still, then for each speed the directions kπ/4, anticlockwise from the right.

    Speeds are in pixels a frame, and a diagonal moves by the whole speed along both axes. `compass(1)` gives
    the paper's nine experts. With `periodic`, what leaves the frame enters at the opposite border.
    """
    moving = ((float(speed * down), float(speed * right)) for speed in speeds for down, right in _DIRECTIONS)
    return Shifts(((0.0, 0.0), *moving), periodic)


@dataclasses.dataclass(frozen=True)
class Functions:
    """Any functions from an estimate to the next, one for each expert."""

    functions: tuple[Callable[[Array], Array], ...]
    """Each takes one estimate, and returns it as it would be a frame later."""

    def __len__(self) -> int:
        return len(self.functions)

    def __call__(self, stack: Array) -> Array:
        return jnp.stack([function(x) for function, x in zip(self.functions, stack, strict=True)])
