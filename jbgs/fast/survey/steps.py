"""Between the survey's NumPy and its few compiled programs."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax
import numpy as np
from jaxtyping import Float, UInt8

from jbgs.fast.plate import UNKNOWN
from jbgs.method import Size
from jbgs.ops.fusion import quick_compilation
from jbgs.ops.host import resize

T = TypeVar("T")
U = TypeVar("U")


def compiled(function: Callable[..., U], static: str | None = None) -> Callable[..., U]:
    """`jax.jit`, with less effort on a CPU."""
    quick, usual = (jax.jit(function, static_argnames=static, compiler_options=x) for x in (quick_compilation(), None))

    def call(*arguments: object) -> U:
        device = jax.default_device.value or jax.default_backend()
        return (quick if getattr(device, "platform", device) == "cpu" else usual)(*arguments)

    return call


def on_this_device(function: Callable[..., U]) -> Callable[..., U]:
    """For another thread, which would not know the caller's device."""
    device = jax.default_device.value

    def call(*arguments: object) -> U:
        with jax.default_device(device):
            return function(*arguments)

    return call


def side_by_side(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """`map` in threads."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ThreadPoolExecutor(min(cores, 4)) as pool:
        return list(pool.map(on_this_device(function), items))


def as_bytes(image: np.ndarray) -> UInt8[np.ndarray, "..."]:
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8)


def shrink(image: UInt8[np.ndarray, "... height width"], size: Size) -> Float[np.ndarray, "... rows columns"]:
    """As floats from 0 to 1."""
    return resize(image, size) / 255


def as_frame(prior: Float[np.ndarray, "6 height width"]) -> UInt8[np.ndarray, "4 height width"]:
    """A plate as an aligned frame, to be judged against another plate."""
    return as_bytes(np.concatenate([prior[:3], prior[3:4] < 0.7 * UNKNOWN]))
