"""Benchmarks of AE-NE's functions."""

import math

import jax
import numpy as np

import jbgs
from jbgs import train
from jbgs.aene.architecture import Architecture, Plan, architecture
from jbgs.aene.network import Precision, compute_dtype
from jbgs.bench.measuring import Row, measure, peak_bytes, timed
from jbgs.bench.subtractors import installed
from jbgs.datasets.synthetic import street
from jbgs.runtime import devices
from jbgs.runtime.inference import infer

Size = tuple[int, int]


def _frames(count: int, size: Size) -> np.ndarray:
    return np.stack([frame for frame, _ in street(count, size)])


def _forward_flops(layers: Architecture) -> float:
    channels = 3, *layers.encoder, *layers.decoder
    taps = [math.prod(axis.windows * axis.kernel for axis in grid) for grid in (*layers.grids, *layers.grids[::-1])]
    return sum(2 * n * channels[i] * channels[i + 1] for i, n in enumerate(taps))


def _params(recipe: jbgs.Recipe, size: Size) -> train.Params:
    return jax.jit(jbgs.init_params, static_argnums=(2, 3))(jax.random.key(0), recipe, *size)


def train_step(
    plan: Plan,
    size: Size,
    batch: int = 32,
    precision: Precision = "auto",
    shards: int = 0,
    peers: bool = True,
) -> Row:
    recipe = jbgs.override(jbgs.PAPER, {"network.plan": plan, "network.precision": precision})
    frames, steps = _frames(batch, size), 1 if devices.on_cpu() else 20
    mesh = jax.sharding.Mesh(jax.local_devices()[:shards], "batch") if shards else None
    micro_batch, batches = recipe.pace(size, devices.describe()).frames, np.tile(np.arange(batch), (steps, 1))

    def run(state: train.TrainState, frames: jax.Array, batches: jax.Array) -> object:
        return train.run(state, frames, batches, jbgs.objective(recipe), recipe.training, micro_batch, mesh)

    state = jax.device_get(jax.jit(train.init)(_params(recipe, size)))
    row, _ = measure(f"step of {batch} × {size[1]}×{size[0]}", steps, run, state, frames, batches)
    layers = architecture(*size, plan)
    row.flops, row.details = 3 * batch * _forward_flops(layers), {"precision": compute_dtype(precision).name}
    for name, tuned in (("PyTorch float32", False), ("PyTorch tuned", True)) if peers else ():
        row.peers[name] = None
        if installed("torch") and installed("cv2"):
            from jbgs.bench import torch_peer

            row.peers[name] = timed(torch_peer.train_step(layers, frames, tuned))[0]
    return row


def inference(size: Size) -> Row:
    frames, model = (
        _frames(32 if devices.on_cpu() else 256, size),
        jbgs.Model(jbgs.PAPER, _params(jbgs.PAPER, size), size),
    )
    micro_batch, layers = jbgs.PAPER.pace(size, devices.describe()).frames, architecture(*size)
    row, _ = measure(
        f"frame of {size[1]}×{size[0]}",
        len(frames),
        lambda m, x: infer(m, x, None, micro_batch)["masks"],
        model,
        frames,
    )
    row.flops, row.details = _forward_flops(layers), {"precision": compute_dtype("auto").name}
    row.peers["PyTorch with OpenCV"] = None
    if installed("torch") and installed("cv2"):
        from jbgs.bench import torch_peer

        row.peers["PyTorch with OpenCV"] = timed(torch_peer.inference(layers, frames[:32]))[0] / 32
    return row


def scoring(size: Size) -> Row:
    rng = np.random.default_rng(0)
    masks, labels = (
        rng.random((64, *size)) < 0.2,
        rng.choice(np.array([0, 50, 170, 255], np.uint8), (64, *size)),
    )
    row, _ = measure(f"frame of {size[1]}×{size[0]}", len(masks), jbgs.confusion, masks, labels)
    row.traffic_bytes = 2 * math.prod(size)
    return row


def latency(size: Size) -> Row:
    """One frame from the host to its mask on the host, by a `fast` model."""
    frames = _frames(40, size)
    subtractor = jbgs.Subtractor(jbgs.fit(frames))
    return Row(f"frame of {size[1]}×{size[0]}", *timed(lambda: subtractor.apply(frames[9])), peak_bytes=peak_bytes())
