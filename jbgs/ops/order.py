"""Order statistics along the first axis, by bisection. XLA's CPU sort is tens of times slower."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def quantile(
    values: Float[Array, "n *rest"], share: ArrayLike, weights: Array | None = None, bits: int = 12
) -> Float[Array, "*rest"]:
    """The least value with `share` of the weight at or below it, to 2^-bits of the values' range."""
    weights = jnp.ones((1,) * values.ndim, values.dtype) if weights is None else weights
    weights = jnp.broadcast_to(weights, values.shape)
    wanted = share * weights.sum(axis=0)

    def weight_of(chosen: Array) -> Array:
        # A product is quicker than XLA's sum along the only axis.
        if values.ndim == 1:
            return jnp.matmul(chosen.astype(values.dtype), weights, precision="highest")
        return jnp.where(chosen, weights, 0).sum(axis=0)

    def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = (low + high) / 2
        enough = weight_of(values <= middle[None]) >= wanted
        return jnp.where(enough, low, middle), jnp.where(enough, middle, high)

    return jax.lax.fori_loop(0, bits, halve, (values.min(axis=0), values.max(axis=0)))[1]


def median(values: Float[Array, "n *rest"], weights: Array | None = None) -> Float[Array, "*rest"]:
    """The lower median."""
    return quantile(values, 0.5, weights)
