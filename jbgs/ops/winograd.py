"""The 5×5, stride-3 convolution and its transpose in 121 products for each 3×3 tile, in place of 225.

Along an axis, the transpose's output pixel 3j is k₂·x[j], and pixels 3j+1 and 3j+2 are two-tap filters of x[j] and
x[j+1]. Winograd's F(3, 2) gives three outputs of a two-tap filter with four products.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs.ops.fusion import unfused
from jbgs.ops.tiling import Axis, Grid, patches

TILE = 3


class _Phases(NamedTuple):
    """Output phases that share an algorithm: y = outputs · ((filters · k) ⊙ (inputs · x))."""

    inputs: Float[np.ndarray, "product 4"]
    filters: Float[np.ndarray, "product phase 5"]
    outputs: Float[np.ndarray, "3 product"]


_ONE_TAP = _Phases(np.eye(3, 4), np.tile(np.eye(5)[2], (3, 1, 1)), np.eye(3))
_TWO_TAPS = _Phases(  # Interpolation at 0, 1, -1 and infinity; the phases use taps (3, 0) and (4, 1).
    np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, -1, 0, 1]]),
    np.einsum("pt,fti->pfi", np.array([[1, 0], [0.5, 0.5], [0.5, -0.5], [0, 1]]), np.eye(5)[[[3, 0], [4, 1]]]),
    np.array([[1, 1, 1, 0], [0, 1, -1, 0], [0, 1, 1, 1]]),
)


def pays(kernel_shape: tuple[int, ...], grid: Grid) -> bool:
    """Whether the algorithm fits this layer, and its products outweigh its transforms."""
    fits = all((axis.kernel, axis.stride, axis.padding) == (5, 3, 2) for axis in grid)
    return fits and min(kernel_shape[2:]) >= 64 and grid[0].windows * grid[1].windows >= 500


def _mix(matrix: np.ndarray, x: Array) -> Array:
    """Apply a small constant matrix to the leading axes of `x`."""
    return jnp.asarray(matrix, x.dtype) @ x.reshape(matrix.shape[1], -1)


def conv_transpose(
    features: Float[Array, "batch rows columns coarse"], kernel: Float[Array, "5 5 fine coarse"], grid: Grid
) -> Float[Array, "batch height width fine"]:
    """`jbgs.ops.conv.conv_transpose` for a grid of kernel 5, stride 3 and padding 2."""
    batch, *sizes, coarse = features.shape
    fine = kernel.shape[2]
    down, across = (-(-n // TILE) for n in sizes)
    tile_grid = Axis(down * TILE + 1, TILE + 1, TILE), Axis(across * TILE + 1, TILE + 1, TILE)
    margins = [(0, axis.size - n) for axis, n in zip(tile_grid, sizes, strict=True)]
    tiles = patches(jnp.pad(features, [(0, 0), *margins, (0, 0)]), tile_grid).transpose(3, 4, 0, 1, 2, 5)

    parts = []
    for row, column in itertools.product((_ONE_TAP, _TWO_TAPS), repeat=2):
        products = len(row.inputs) * len(column.inputs)
        filters = _mix(np.einsum("pfu,qgv->pqfguv", row.filters, column.filters).reshape(-1, 25), kernel)
        inputs = _mix(np.kron(row.inputs, column.inputs), tiles)
        product = jnp.einsum("ptc,pfc->ptf", *(x.reshape(products, -1, coarse) for x in (inputs, filters)))
        outputs = _mix(np.kron(row.outputs, column.outputs), product)
        parts.append(outputs.reshape(-1, row.filters.shape[1], column.filters.shape[1], fine))

    def assemble(parts: list[Array]) -> Array:
        blocks = jnp.concatenate([jnp.concatenate(parts[:2], axis=2), jnp.concatenate(parts[2:], axis=2)], axis=1)
        image = blocks.reshape(TILE, TILE, batch, down, across, 3, 3, fine).transpose(2, 3, 0, 5, 4, 1, 6, 7)
        return image.reshape(batch, down * TILE * 3, across * TILE * 3, fine)[:, : grid[0].size, : grid[1].size]

    return unfused(assemble, parts)


def conv(
    image: Float[Array, "batch height width fine"], kernel: Float[Array, "5 5 fine coarse"], grid: Grid
) -> Float[Array, "batch rows columns coarse"]:
    """The adjoint of `conv_transpose`."""
    zeros = jnp.zeros((len(image), grid[0].windows, grid[1].windows, kernel.shape[3]), image.dtype)
    return jax.vjp(lambda features: conv_transpose(features, kernel, grid), zeros)[1](image)[0]
