"""The survey's jitted steps. Each takes and returns NumPy arrays."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jbgs.fast import decider, plate, voting
from jbgs.fast.expectation import exposed
from jbgs.fast.scene import Survey, working_picture
from jbgs.method import Size
from jbgs.ops.pixels import to_bytes, to_unit
from jbgs.ops.resample import resize

T = TypeVar("T")
U = TypeVar("U")


def step(function: Callable[..., Any], *static: str) -> Callable[..., Any]:
    """`function`, jitted, with its results on the host."""
    jitted = jax.jit(function, static_argnames=static)
    return functools.wraps(function)(lambda *arguments, **named: jax.device_get(jitted(*arguments, **named)))


def side_by_side(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """`map` in threads, on the caller's device. The first call runs alone, so that only one thread compiles."""
    device, (first, *others) = jax.default_device.value, items

    def call(item: T) -> U:
        with jax.default_device(device):
            return function(item)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return [function(first), *pool.map(call, others)]


def _reduce(frame: UInt8[Array, "height width 3"], config: Survey, size: Size) -> tuple[Array, Array]:
    picture = working_picture(frame, config)
    return to_bytes(picture), resize(picture, size)


def _shrink(image: Array, size: Size) -> Array:
    return resize(to_unit(image), size)


def _enlarge(image: Array, size: Size) -> Array:
    return resize(image, size)


def _vote(small: Float[Array, "frame 4 rows columns"], config: Survey) -> tuple[Array, Array]:
    return voting.vote(small[:, :3], (small[:, 3] > 0.9) + jnp.float32(1e-6), config.voting)


class Judgement(NamedTuple):
    """What the decider makes of a picture against a plate, at the coarse size."""

    objects: Float[np.ndarray, "*frame rows columns"]
    """The share of each cell that shows an object."""
    ghosts: Float[np.ndarray, "*frame rows columns"]
    """The share in which the plate holds an object that the picture lacks."""
    gain: Float[np.ndarray, "*frame 3 1 1"]


def _judge(frame: UInt8[Array, "4 height width"], prior: plate.Prior, config: Survey, size: Size) -> tuple[Array, ...]:
    picture = to_unit(frame[:3])
    prior = jnp.concatenate([prior[:3], jnp.where(frame[3:] > 0, prior[3:], plate.UNKNOWN)])
    prior, known, gain, *_ = exposed(picture, resize(picture, size), prior, config)
    objects, ghosts = resize(jax.nn.sigmoid(2 * jnp.stack(decider.logits(picture, prior))) * known[None], size)
    return objects, ghosts, gain


reduce_frame = step(_reduce, "size")
"""A frame at the working size as bytes, and at the coarse size."""
shrink, enlarge = step(_shrink, "size"), step(_enlarge, "size")
vote = step(_vote)
still_background = step(plate.still_background)
sharp_background = step(plate.sharp_background)
_judged = step(_judge, "size")


def judge(frames: Iterable[np.ndarray], prior: np.ndarray, config: Survey, size: Size) -> Judgement:
    """Of aligned frames, each with its four channels."""
    placed = jax.device_put(prior)
    return Judgement(
        *map(np.stack, zip(*side_by_side(lambda x: _judged(x, placed, config, size), frames), strict=True))
    )


def as_frame(prior: Float[np.ndarray, "6 height width"]) -> UInt8[np.ndarray, "4 height width"]:
    """A plate as an aligned frame, to be judged against another plate."""
    return np.rint(255 * np.concatenate([prior[:3], prior[3:4] < 0.7 * plate.UNKNOWN])).astype(np.uint8)
