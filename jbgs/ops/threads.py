"""What work in other threads of the host needs to know."""

import os
from collections.abc import Callable


def usable_cores() -> int:
    """Those that this process may run on, which under a scheduler are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_this_device[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """The function for another thread, which would not inherit this one's default device."""
    import jax

    device = jax.default_device.value

    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        with jax.default_device(device):
            return function(*arguments, **keywords)

    return call
