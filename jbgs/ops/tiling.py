"""Cutting an image into overlapping patches, and the adjoint: adding patches back up.

Both are gathers of whole pixels, which XLA vectorises well on a CPU. Each is declared as the other's
gradient, because the automatic one would be a slow scatter.
"""

import dataclasses
import functools
import itertools
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs.ops.fusion import unfused
from jbgs.ops.gather import take_unchecked


@dataclasses.dataclass(frozen=True)
class Axis:
    """How windows slide along one axis of an image."""

    size: int
    kernel: int
    stride: int = 1
    padding: int = 0

    @property
    def windows(self) -> int:
        """How many windows fit."""
        return (self.size + 2 * self.padding - self.kernel) // self.stride + 1

    @property
    def overlap(self) -> int:
        """The most windows that cover one pixel."""
        return -(-self.kernel // self.stride)


Grid = tuple[Axis, Axis]


def _index_library(grid: Grid) -> ModuleType:
    """Small index tables are constants, which compile faster; large ones would bloat the program."""
    return np if grid[0].size * grid[1].size <= 20_000 else jnp


def _gather_sum(table: Float[Array, "batch n channel"], picks: list[tuple[Any, Any]], xp: ModuleType) -> Array:
    """Sum, over `picks` of (index, valid), of the rows of `table` at the valid indices."""
    batch, size, channels = table.shape
    # One flat table: a gather that keeps a batch axis is followed by a transposition.
    first = (xp.arange(batch) * size)[:, None]
    flat = [
        (
            (first + xp.where(valid, index, 0).reshape(1, -1)).ravel().astype(np.int32),
            xp.tile(valid.ravel(), batch).astype(table.dtype)[:, None],
        )
        for index, valid in picks
    ]

    def gather(rows: Array, flat: list[tuple[Array, Array]]) -> Array:
        return functools.reduce(jnp.add, (take_unchecked(rows, index) * valid for index, valid in flat))

    return unfused(gather, table.reshape(-1, channels), flat).reshape(batch, *picks[0][0].shape, channels)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def patches(
    image: Float[Array, "batch height width channel"], grid: Grid
) -> Float[Array, "batch rows columns kernel_height kernel_width channel"]:
    """Every window of the zero-padded image."""
    xp = _index_library(grid)
    row, column = (
        xp.arange(axis.windows)[:, None] * axis.stride + xp.arange(axis.kernel)[None] - axis.padding for axis in grid
    )
    row, column = row[:, None, :, None], column[None, :, None, :]
    batch, height, width, channels = image.shape
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return _gather_sum(image.reshape(batch, height * width, channels), [(row * width + column, inside)], xp)


def _covering(xp: ModuleType, axis: Axis, lag: int) -> tuple[Array, Array, Array]:
    """For each pixel: the window `lag` before the last that covers it, its place there, and if that exists."""
    window, place = xp.divmod(xp.arange(axis.size) + axis.padding, axis.stride)
    window, place = window - lag, place + lag * axis.stride
    return window, place, (window >= 0) & (window < axis.windows) & (place < axis.kernel)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def overlap_add(
    windows: Float[Array, "batch rows columns kernel_height kernel_width channel"], grid: Grid
) -> Float[Array, "batch height width channel"]:
    """The sum of all windows, each at its place in the image."""
    batch, _, columns, kernel_height, kernel_width, channels = windows.shape
    table = windows.reshape(batch, -1, channels)
    picks, xp = [], _index_library(grid)
    for lags in itertools.product(range(grid[0].overlap), range(grid[1].overlap)):
        (i, u, row_valid), (j, v, column_valid) = map(_covering, (xp, xp), grid, lags)
        index = ((i * columns * kernel_height + u) * kernel_width)[:, None] + (j * kernel_height * kernel_width + v)[
            None
        ]
        picks.append((index, row_valid[:, None] & column_valid[None]))
    return _gather_sum(table, picks, xp)


patches.defvjp(lambda x, grid: (patches(x, grid), None), lambda grid, _, g: (overlap_add(g, grid),))
overlap_add.defvjp(lambda x, grid: (overlap_add(x, grid), None), lambda grid, _, g: (patches(g, grid),))
