"""Work that is only sometimes needed."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

T = TypeVar("T")


def when(condition: Bool[Array, ""], change: Callable[[T], T], value: T) -> T:
    """`change(value)` if the condition holds, and else `value`.

    This is a loop of one turn or none. Unlike `lax.cond`, it changes large arrays in place, and under `vmap` it is
    still left out if no member of the batch needs it.
    """
    return jax.lax.while_loop(lambda x: x[0], lambda x: (jnp.zeros((), bool), change(x[1])), (condition, value))[1]
