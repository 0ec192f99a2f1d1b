"""Benchmarks of AE-NE's functions."""

import functools
import math
from collections.abc import Collection

import jax
import numpy as np

import jbgs
from jbgs import train
from jbgs.aene.architecture import Architecture, Plan, architecture
from jbgs.aene.network import Precision, compute_dtype
from jbgs.bench.measuring import Row, frame_of, measure, timed, torch_seconds
from jbgs.datasets.synthetic import street
from jbgs.method import Size
from jbgs.runtime import devices
from jbgs.runtime.inference import infer

_TORCH = "torch", "cv2"


def _frames(count: int, size: Size) -> np.ndarray:
    """A few frames in turn, since their content does not change the time."""
    return np.resize(np.stack([frame for frame, _ in street(min(count, 8), size)]), (count, *size, 3))


def _forward_flops(layers: Architecture) -> float:
    channels = 3, *layers.encoder, *layers.decoder
    taps = [math.prod(axis.windows * axis.kernel for axis in grid) for grid in (*layers.grids, *layers.grids[::-1])]
    return sum(2 * n * channels[i] * channels[i + 1] for i, n in enumerate(taps))


def _params(recipe: jbgs.Recipe, size: Size) -> train.Params:
    return jax.jit(jbgs.init_params, static_argnums=(2, 3))(jax.random.key(0), recipe, *size)


def train_step(
    plan: Plan, size: Size, batch: int, precision: Precision, shards: int = 0, peers: Collection[str] = ()
) -> Row:
    recipe = jbgs.override(jbgs.PAPER, {"network.plan": plan, "network.precision": precision})
    frames, steps = _frames(batch, size), 1 if devices.on_cpu() else 20
    mesh = jax.sharding.Mesh(jax.local_devices()[:shards], "batch") if shards else None
    micro_batch, batches = recipe.pace(size, devices.describe()).frames, np.tile(np.arange(batch), (steps, 1))

    def run(state: train.TrainState, frames: jax.Array, batches: jax.Array) -> object:
        return train.run(state, frames, batches, jbgs.objective(recipe), recipe.training, micro_batch, mesh)

    state, dtype = jax.device_get(jax.jit(train.init)(_params(recipe, size))), compute_dtype(precision).name
    row, _ = measure(f"step of {batch} × {size[1]}×{size[0]}, {dtype}", steps, run, state, frames, batches)
    layers = architecture(*size, plan)
    row.frames, row.flops = batch, 3 * batch * _forward_flops(layers)
    row.details = {"precision": dtype, "devices": shards or 1}
    for peer, name in (("PyTorch", "PyTorch as published"), ("PyTorch-tuned", "PyTorch tuned")):
        if peer in peers:
            arguments = jax.default_backend(), layers, frames, steps, precision, peer != "PyTorch"
            row.add_rival(name, _TORCH, functools.partial(torch_seconds, "train_steps", *arguments, units=steps))
    return row


def inference(size: Size, batch: int, precision: Precision, peers: Collection[str]) -> Row:
    recipe = jbgs.override(jbgs.PAPER, {"network.precision": precision})
    frames, model, dtype = (
        _frames(batch, size),
        jbgs.Model(recipe, _params(recipe, size), size),
        compute_dtype(precision),
    )
    micro_batch, layers = recipe.pace(size, devices.describe()).frames, architecture(*size)

    def masks(model: jbgs.Model, frames: jax.Array) -> jax.Array:
        return infer(model, frames, None, micro_batch)["masks"]

    row, program = measure(f"{frame_of(size)}, {dtype.name}", batch, masks, model, frames, through_host=True)
    row.flops, row.details = _forward_flops(layers), {"precision": dtype.name, "devices": 1}
    if not devices.on_cpu():
        placed = jax.device_put((model, frames))
        row.details["on the device"] = {"note": "without copies", "seconds": timed(lambda: program(*placed))[0] / batch}
    if "PyTorch" in peers:
        arguments = jax.default_backend(), layers, frames, dtype.name
        row.add_rival("PyTorch", _TORCH, functools.partial(torch_seconds, "inference", *arguments, units=batch))
    return row


def scoring(size: Size, batch: int) -> Row:
    rng = np.random.default_rng(0)
    masks = rng.random((batch, *size), np.float32) < 0.2
    labels = rng.choice(np.array([0, 50, 170, 255], np.uint8), masks.shape)
    row, _ = measure(frame_of(size), batch, jbgs.confusion, masks, labels)
    row.traffic_bytes = 2 * math.prod(size)
    return row
