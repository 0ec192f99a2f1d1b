"""Work that is only sometimes needed."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool


def when[T](condition: Bool[Array, ""], change: Callable[[T], T], value: T) -> T:
    """`change(value)` if the condition holds, and else `value`.

    This is a loop of one turn or none. Unlike `lax.cond`, it changes large arrays in place, and under `vmap` it is
    still left out if no member of the batch needs it.
    """

    def turn(carry: tuple[Array, T]) -> tuple[Array, T]:
        # With `jax_enable_x64`, results may come out wider.
        return jnp.zeros((), bool), jax.tree.map(lambda new, old: new.astype(old.dtype), change(carry[1]), carry[1])

    return jax.lax.while_loop(lambda carry: carry[0], turn, (condition, value))[1]
