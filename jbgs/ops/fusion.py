"""A boundary for XLA's CPU fusion."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")


def unfused(function: Callable[..., T], *arrays: Any) -> T:
    """`function(*arrays)`, with its inputs and its results stored in memory on a CPU.

    XLA's CPU back end fuses a producer into a stencil or gather that reads each element many times, and so
    recomputes it, often in a loop that no longer vectorises. It drops `optimization_barrier` before it
    fuses, but it cannot fuse across a conditional.
    """
    if jax.default_backend() != "cpu":
        return function(*arrays)
    traced = jax.jit(function)
    results = traced.eval_shape(*arrays)
    never = lambda *_: jax.tree.map(jnp.zeros_like, results)  # noqa: E731
    return jax.lax.cond(jax.lax.optimization_barrier(True), traced, never, *arrays)
