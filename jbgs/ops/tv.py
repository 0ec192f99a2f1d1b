"""Total variation, and its proximal step by constrained FISTA (Beck and Teboulle, 2009)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jbgs.ops.fusion import unfused

Image = Float[Array, "*batch height width"]


class Dual(NamedTuple):
    """The dual variables, times the weight: one for each difference down and each difference across."""

    down: Image
    across: Image


def _margin(x: Array, axis: int, before: int, after: int) -> Array:
    """Pad with zeros, or crop where an amount is negative."""
    margins = [(before, after, 0) if i == axis % x.ndim else (0, 0, 0) for i in range(x.ndim)]
    return jax.lax.pad(x, jnp.zeros((), x.dtype), margins)


def _gradient(x: Image) -> Dual:
    return Dual(*(_margin(jnp.diff(x, axis=axis), axis, 0, 1) for axis in (-2, -1)))


def _divergence(dual: Dual) -> Image:
    return dual.down - _margin(dual.down, -2, 1, -1) + dual.across - _margin(dual.across, -1, 1, -1)


@jax.custom_jvp
def _length(*parts: Array) -> Array:
    """The Euclidean length of vectors, with the derivative 0 at the zero vector, where a root's would be NaN."""
    return jnp.abs(parts[0]) if len(parts) == 1 else jnp.sqrt(parts[0] ** 2 + parts[1] ** 2)


@_length.defjvp
def _length_jvp(parts: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Any]:
    length = _length(*parts)
    divisor = jnp.where(length > 0, length, 1)
    return length, sum(part / divisor * tangent for part, tangent in zip(parts, tangents, strict=True))


def total_variation(image: Float[ArrayLike, "*batch height width"], isotropic: bool = True) -> Float[Array, "*batch"]:
    """The sum of the lengths of forward differences, which are zero past the border.

    The lengths are Euclidean if `isotropic`, and otherwise the sums of absolute values. Flat regions add
    nothing to the gradient.
    """
    down, across = _gradient(jnp.asarray(image))
    return (_length(down, across) if isotropic else _length(down) + _length(across)).sum(axis=(-2, -1))


def tv_prox(
    image: Float[ArrayLike, "*batch height width"],
    weight: ArrayLike,
    iterations: int = 20,
    *,
    lower: ArrayLike = -jnp.inf,
    upper: ArrayLike = jnp.inf,
    isotropic: bool = True,
    dual: Dual | None = None,
) -> tuple[Image, Dual]:
    """Minimise ½‖x − image‖² + weight · TV(x) over lower ≤ x ≤ upper, for each image of a batch.

    The weight and the bounds broadcast against `image`. Returns x, and the dual, which warm-starts a call
    on a similar image. The iterations needed grow with the weight over the image's contrast.
    """
    image = jnp.asarray(image)
    if not jnp.issubdtype(image.dtype, jnp.floating):
        raise TypeError(f"tv_prox takes floats, not {image.dtype}.")
    weight, lower, upper = (jnp.asarray(x, image.dtype) for x in (weight, lower, upper))

    def primal(dual: Dual) -> Image:
        return jnp.clip(image + _divergence(dual), lower, upper)

    def project(dual: Dual) -> Dual:
        if not isotropic:
            return Dual(*(jnp.clip(x, jnp.negative(weight), weight) for x in dual))
        floor = jnp.maximum(jnp.square(weight), 1e-20)
        shrink = weight * jax.lax.rsqrt(jnp.maximum(dual.down**2 + dual.across**2, floor))
        return Dual(dual.down * shrink, dual.across * shrink)

    def iterate(_: int, state: tuple[Dual, Dual, Array]) -> tuple[Dual, Dual, Array]:
        old, ahead, t = state
        ascent = unfused(lambda x, d: jax.tree.map(lambda d, g: d + g / 8, d, _gradient(x)), primal(ahead), ahead)
        new = project(ascent)
        next_t = (1 + jnp.sqrt(1 + 4 * t * t)) / 2
        return new, jax.tree.map(lambda n, o: n + (t - 1) / next_t * (n - o), new, old), next_t

    dual = Dual(jnp.zeros_like(image), jnp.zeros_like(image)) if dual is None else dual
    # Unrolled, since XLA copies the state between the turns of a loop.
    start = dual, dual, jnp.ones((), image.dtype)
    dual = jax.lax.fori_loop(0, iterations, iterate, start, unroll=True if iterations <= 4 else 2)[0]
    return unfused(primal, dual), dual
