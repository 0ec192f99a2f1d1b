"""Between the survey's NumPy and its few compiled programs."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import jax

from jbgs.ops.fusion import quick_compilation
from jbgs.ops.threads import on_this_device, usable_cores


def compiled[U](function: Callable[..., U], static: str | None = None) -> Callable[..., U]:
    """`jax.jit`, with less effort on a CPU."""
    quick, usual = (jax.jit(function, static_argnames=static, compiler_options=x) for x in (quick_compilation(), None))

    def call(*arguments: object) -> U:
        device = jax.default_device.value or jax.default_backend()
        return (quick if getattr(device, "platform", device) == "cpu" else usual)(*arguments)

    return call


def side_by_side[T, U](function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """`map` in threads."""
    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        return list(pool.map(on_this_device(function), items))
