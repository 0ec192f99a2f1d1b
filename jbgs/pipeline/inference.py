"""Running a model over a clip in blocks of frames."""

import math
import os
from collections.abc import Generator, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from jbgs.aene.model import Frames, Model, apply
from jbgs.aene.train import largest_divisor
from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.levels import Levels, find_levels, to_rgb8
from jbgs.ops.pixels import to_bytes
from jbgs.pipeline import devices
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.overlap import batched, map_ahead, read_ahead

Region = Bool[np.ndarray, "height width"]


class Result(NamedTuple):
    """Arrays with one entry for each frame."""

    backgrounds: UInt8[np.ndarray, "*frame height width 3"]
    masks: Bool[np.ndarray, "*frame height width"]
    noise: Float[np.ndarray, "*frame height width"]
    scores: Float[np.ndarray, "*frame height width"]


class Block(NamedTuple):
    start: int
    frames: UInt8[np.ndarray, "frame height width 3"]
    seconds: tuple[float | None, ...]
    result: Result


@jax.jit(static_argnames="micro_batch")
def infer(model: Model, frames: Frames, region: Region | None, micro_batch: int) -> tuple[Array, ...]:
    """The fields of `Result`, on the device."""

    def piece(frames: Frames) -> tuple[Array, ...]:
        background, noise, score, mask = apply(model, frames)
        if region is not None:
            score, mask = jnp.where(region[None], score, 0), mask & region[None]
        return to_bytes(background), mask, noise, score

    results = jax.lax.map(piece, frames.reshape(-1, largest_divisor(len(frames), micro_batch), *frames.shape[1:]))
    return tuple(x.reshape(-1, *x.shape[2:]) for x in results)


def check_size(what: str, size: tuple[int, ...], frames: tuple[int, ...]) -> None:
    if size != frames:
        raise InputError(f"{what}: is for frames of {size[1]}×{size[0]}, but these are {frames[1]}×{frames[0]}")


def levels_for(model: Model, clip: Clip) -> Levels:
    """Footage of the type that the model was trained on keeps the scale it had then."""
    return model.levels[1:] if clip.first.dtype.name == model.levels[0] else find_levels(clip)


def segment_blocks(model: Model, clip: Clip, region: Region | None, monitor: Monitor) -> Generator[Block, None, None]:
    """The clip's results in order. The next block is decoded and computed while this one is in use."""
    check_size("The model", model.size, clip.size)
    levels, pixels = levels_for(model, clip), math.prod(clip.size)
    length = max(1, min((1_300_000 if devices.on_cpu() else 10_000_000) // pixels, 64, clip.count))
    length = 1 << (length.bit_length() - 1)
    micro_batch = 1 if devices.on_cpu() and model.scene else devices.micro_batch(model.recipe, model.size)
    model = jax.device_put(model)

    def decoded() -> Iterator[tuple[np.ndarray, tuple[float | None, ...]]]:
        for part in batched(clip.timed(), length):
            images = [to_rgb8(image, levels) for image, _ in part]
            # The last block is filled up, so that one program serves all.
            yield np.stack(images + images[-1:] * (length - len(part))), tuple(seconds for _, seconds in part)

    with monitor.stage("compile"):
        shape = jax.ShapeDtypeStruct((length, *clip.size, 3), np.uint8)
        program = infer.lower(model, shape, region, micro_batch=micro_batch).compile()

    def compute(item: tuple[int, tuple[np.ndarray, tuple[float | None, ...]]]) -> Block:
        number, (frames, seconds) = item
        result = Result(*(np.asarray(x)[: len(seconds)] for x in program(model, frames, region)))
        return Block(number * length, frames[: len(seconds)], seconds, result)

    # The ops of `fast` are too small for XLA to spread over cores, so whole blocks run side by side.
    threads = min(os.cpu_count() or 1, 4) if model.scene and devices.on_cpu() else 1
    with monitor.stage("infer", clip.count) as report:
        for block in map_ahead(compute, enumerate(read_ahead(decoded())), threads):
            yield block
            report(block.start + len(block.frames))
