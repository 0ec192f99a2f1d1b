"""Laying a frame on a plate to a fraction of a pixel: a homography, bent for lens, rolling shutter and parallax."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped

from jbgs.fast.colour import expose
from jbgs.method import Size
from jbgs.ops.fusion import stored
from jbgs.ops.pixels import to_unit
from jbgs.ops.raster import Raster, Unit
from jbgs.ops.resample import Homography, blur, transform
from jbgs.ops.windows import box_mean

_PITCH = 1 / 16
"""Between the knots at which the bend is given, in longer half sides of a frame."""
_POINTS_IN_A_PITCH = 8
_NOISE = 0.012
_NEAR, _FAR, _FAR_WEIGHT = 0.7, 3.0, 0.03
"""How many knots away evidence is taken from. The far evidence fills in where there is no detail."""
_DAMPING = 0.1
_SOFTENING, _ROUGH_ITERATIONS = 2, 6


def unit_of(size: Size, working: Size) -> Unit:
    """For pictures of the same view at `size`, where homographies are found at the `working` size."""
    return size[0] / working[0] * max(working) / 2, size[1] / working[1] * max(working) / 2


def centred(pixels: tuple[ArrayLike, ...], size: tuple[int, ...], unit: Unit) -> tuple[Array, ...]:
    """The coordinates of these rows and columns of an image."""
    return tuple((jnp.float32(x) - (n - 1) / 2) / scale for x, n, scale in zip(pixels, size, unit, strict=True))


def _shares(line: Float[Array, " point"], knots: int) -> Float[Array, "point knot"]:
    places = np.arange(knots, dtype=np.float32) - (knots - 1) / 2
    return jax.nn.relu(1 - jnp.abs(line[:, None] / _PITCH - places[None]))


def _mixed(down: Array, planes: Array, across: Array) -> Array:
    return jnp.einsum("ih,chw,jw->cij", down, planes, across, precision="highest")


class Flow(NamedTuple):
    """From the coordinates of one image to those of another."""

    homography: Homography
    bend: Float[Array, "2 rows columns"]

    @classmethod
    def straight(cls, homography: Homography, size: tuple[int, ...], unit: Unit) -> "Flow":
        """For an image of this size."""
        knots = (math.ceil(n / scale / _PITCH) + 1 for n, scale in zip(size, unit, strict=True))
        return cls(homography, jnp.zeros((2, *knots), jnp.float32))

    def places(self, rows: Float[Array, " row"], columns: Float[Array, " column"]) -> tuple[Array, Array]:
        """Where each of these rows meets each of these columns."""
        down, across = _mixed(_shares(rows, self.bend.shape[1]), self.bend, _shares(columns, self.bend.shape[2]))
        y, x = transform(self.homography, rows[:, None], columns[None])
        return y + down, x + across


def _step(terms: Float[Array, "9 rows columns"], bend: Float[Array, "2 rows columns"]) -> Array:
    """The least-squares bend, in pixels, from the sums around each knot. Each may have its own brightness."""
    total, down, across, residual, *products = terms
    pairs = (down, down), (down, across), (across, across), (down, residual), (across, residual)
    yy, yx, xx, yr, xr = (sum_ - a * b / (total + 1e-6) for sum_, (a, b) in zip(products, pairs, strict=True))
    equations = jnp.stack([yy, yx, xx, yy * bend[0] + yx * bend[1] - yr, yx * bend[0] + xx * bend[1] - xr])
    yy, yx, xx, y, x = blur(equations, _NEAR) + _FAR_WEIGHT * blur(equations, _FAR)
    yy, xx, y, x = yy + _DAMPING, xx + _DAMPING, y + _DAMPING * bend[0], x + _DAMPING * bend[1]
    return jnp.stack([xx * y - yx * x, yy * x - yx * y]) / (yy * xx - yx**2)[None]


def refined(
    flow: Flow,
    image: Shaped[Array, "height width"],
    unit: Unit,
    other: Raster,
    gain: Float[Array, ""],
    weights: Shaped[Array, "rows columns"],
    iterations: int = 3,
    reach: float = 1.0,
) -> Flow:
    """`flow` from one channel of an image to that of another, by robust Lucas–Kanade. It mends about `reach` pixels.

    `gain` takes the other's light to the image's. `weights`, at any size, say where the image shows the scene.
    """
    (height, width), stride = image.shape, max(round(min(unit) * _PITCH / _POINTS_IN_A_PITCH), 1)
    pixels = np.arange(1, height - 1, stride), np.arange(1, width - 1, stride)
    lines, scale = centred(pixels, image.shape, unit), np.float32(unit)[:, None, None]
    shares = [_shares(*pair).T for pair in zip(lines, flow.bend.shape[1:], strict=True)]
    weights = weights[pixels[0] * weights.shape[0] // height][:, pixels[1] * weights.shape[1] // width]

    def beside(y: int, x: int) -> Array:
        return to_unit(image[1 + y : height - 1 + y : stride, 1 + x : width - 1 + x : stride])

    own, down, across = stored([beside(0, 0), (beside(1, 0) - beside(-1, 0)) / 2, (beside(0, 1) - beside(0, -1)) / 2])

    def iterate(_: int, flow: Flow) -> Flow:
        values, inside = other.at(*flow.places(*lines))
        residual, expected = expose(values[0], gain) - own, _NOISE**2 + reach**2 * (down**2 + across**2)
        weight = weights * inside * expected / (expected + residual**2) ** 2
        terms = [down, across, residual, down**2, down * across, across**2, down * residual, across * residual]
        sums = _mixed(shares[0], jnp.stack([weight, *(weight * x for x in terms)]), shares[1])
        return flow._replace(bend=_step(sums, flow.bend * scale) / scale)

    return jax.lax.fori_loop(0, iterations, iterate, flow)


def roughly(
    flow: Flow,
    image: Float[Array, "height width"],
    other: Float[Array, "other_height other_width"],
    unit: Unit,
    gain: Float[Array, ""],
    weights: Shaped[Array, "rows columns"],
) -> Flow:
    """`refined` for two images at the working size. It blurs them, and so mends several of their pixels."""
    target = Raster.of_planes(box_mean(other, _SOFTENING)[None], unit)
    return refined(flow, box_mean(image, _SOFTENING), unit, target, gain, weights, _ROUGH_ITERATIONS, _SOFTENING)
