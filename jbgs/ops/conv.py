"""Strided convolution and its transpose, without the zeros that `lhs_dilation` multiplies.

Both take a kernel laid out (height, width, fine channels, coarse channels), where "fine" is the side with
more pixels. With the same kernel and grid they are adjoint. The formulations agree to rounding:

- `matmul`: one matrix product with the image's patches.
- `winograd`: the same, but large layers need about half the multiplications.
- `subpixel`: a stride-1 convolution over blocks of stride × stride pixels.
"""

from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jbgs.ops import winograd
from jbgs.ops.tiling import Axis, Grid, overlap_add, patches

Formulation = Literal["auto", "matmul", "winograd", "subpixel"]
Kernel = Float[Array, "kernel_height kernel_width fine coarse"]
Fine = Float[Array, "batch height width fine"]
Coarse = Float[Array, "batch rows columns coarse"]
_LAYOUT = ("NHWC", "HWIO", "NHWC")


def resolve(formulation: Formulation) -> Formulation:
    """XLA's CPU convolutions are slow and its matrix product is fast; accelerators have good convolutions."""
    if formulation != "auto":
        return formulation
    return "winograd" if jax.default_backend() == "cpu" else "subpixel"


def conv(image: Fine, kernel: Kernel, grid: Grid, formulation: Formulation = "auto") -> Coarse:
    """Correlate `image` with `kernel` over the windows of `grid`, as PyTorch's `Conv2d` does."""
    image, kernel = _of_one_type(image, kernel)
    if resolve(formulation) == "winograd" and winograd.pays(kernel.shape, grid):
        return winograd.conv(image, kernel, grid)
    if resolve(formulation) != "subpixel":
        windows = patches(image, grid)
        flat = kernel.reshape(-1, kernel.shape[-1])
        return (windows.reshape(-1, len(flat)) @ flat).reshape(*windows.shape[:3], -1)
    margins = [(axis.padding, _span(axis) - axis.size - axis.padding, 0) for axis in grid]
    padded = jax.lax.pad(image, jnp.zeros((), image.dtype), [(0, 0, 0), *margins, (0, 0, 0)])
    return jax.lax.conv_general_dilated(
        _space_to_depth(padded, grid), _block_kernel(kernel, grid), (1, 1), "VALID", dimension_numbers=_LAYOUT
    )


def conv_transpose(features: Coarse, kernel: Kernel, grid: Grid, formulation: Formulation = "auto") -> Fine:
    """The adjoint of `conv`, as PyTorch's `ConvTranspose2d`; the result has the size that `grid` states."""
    features, kernel = _of_one_type(features, kernel)
    if resolve(formulation) == "winograd" and winograd.pays(kernel.shape, grid):
        return winograd.conv_transpose(features, kernel, grid)
    if resolve(formulation) != "subpixel":
        flat = kernel.reshape(-1, kernel.shape[-1])
        windows = jnp.einsum("pc,kc->pk", features.reshape(-1, flat.shape[1]), flat)
        return overlap_add(windows.reshape(*features.shape[:3], *kernel.shape[:3]), grid)
    blocks = jax.lax.conv_general_dilated(
        features,
        _block_kernel(kernel, grid)[::-1, ::-1].swapaxes(2, 3),
        (1, 1),
        [(axis.overlap - 1, axis.overlap - 1) for axis in grid],
        dimension_numbers=_LAYOUT,
    )
    batch, rows, columns, _ = blocks.shape
    image = blocks.reshape(batch, rows, columns, grid[0].stride, grid[1].stride, -1).swapaxes(2, 3)
    image = image.reshape(batch, _span(grid[0]), _span(grid[1]), -1)
    margins = [(-axis.padding, axis.size + axis.padding - _span(axis), 0) for axis in grid]
    return jax.lax.pad(image, jnp.zeros((), image.dtype), [(0, 0, 0), *margins, (0, 0, 0)])


def _of_one_type(image: Array, kernel: Array) -> tuple[Array, Array]:
    """XLA's convolutions do not promote, as a matrix product does."""
    dtype = jnp.result_type(image, kernel)
    return jnp.asarray(image, dtype), jnp.asarray(kernel, dtype)


def _span(axis: Axis) -> int:
    """Length of the whole blocks of `stride` pixels that the windows touch."""
    return (axis.windows + axis.overlap - 1) * axis.stride


def _space_to_depth(image: Array, grid: Grid) -> Array:
    batch, height, width, _ = image.shape
    rows, columns = height // grid[0].stride, width // grid[1].stride
    blocks = image.reshape(batch, rows, grid[0].stride, columns, grid[1].stride, -1)
    return blocks.swapaxes(2, 3).reshape(batch, rows, columns, -1)


def _block_kernel(kernel: Kernel, grid: Grid) -> Array:
    """The stride-1 kernel over blocks of pixels that equals `kernel` over pixels."""
    padded = jnp.pad(kernel, [*((0, a.overlap * a.stride - a.kernel) for a in grid), (0, 0), (0, 0)])
    return jnp.moveaxis(_space_to_depth(jnp.moveaxis(padded, 3, 0), grid), 0, 3)
