"""What the trainings of the learnt decisions share: the loss, the optimiser, a loop that resumes, and its command."""

import argparse
import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
from jaxtyping import Array, Float

from jbgs import train
from jbgs.cli.options import SEED, number
from jbgs.cli.process import run_command, say
from jbgs.errors import OutputError
from jbgs.io.archive import fill, named_arrays, open_archive, save_archive
from jbgs.io.workspace import write_atomically
from jbgs.ops.fusion import unfused
from jbgs.ops.unet import UNet
from jbgs.runtime.keys import digest

RATE = 2e-3
CHECKPOINT_STEPS = 500
_KIND = "jbgs decider checkpoint"
Maps = Float[Array, "batch rows columns channel"]


class Course(NamedTuple):
    """What one decider learns."""

    package: str
    """Where its weights ship."""
    network: UNet
    cues: int
    steps: int
    batch: Callable[[int, int], Maps]
    """Cues, then labels, from the seed and the step alone, so that training can resume."""
    loss: Callable[[Maps, Maps], tuple[Float[Array, ""], dict[str, Array]]]
    """From logits and labels, with values to print."""
    code: Sequence[Any]
    """The modules that make the batches. A checkpoint holds only while they stay the same."""


def mask_losses(logits: Maps, labels: Maps, weights: Maps, kinds: int = 1) -> tuple[Array, Array]:
    """Cross-entropy, in which a picture with little in it counts for more, and a soft F-measure.

    The channels take turns among `kinds` of mask, and each result has a number for each kind.
    """

    def total(x: Maps) -> Float[Array, "batch kind"]:
        return unfused(lambda row: row.reshape(len(x), -1, kinds).sum(axis=1), x.reshape(*x.shape[:2], -1).sum(axis=1))

    chances, area = jax.nn.sigmoid(logits) * jnp.minimum(weights, 1), total(labels)
    entropy = total(weights * optax.sigmoid_binary_cross_entropy(logits, labels)) / jnp.sqrt(2000 * (area + 200))
    f_measure = (2 * total(chances * labels) + 20) / (total(chances) + area + 20)
    return entropy.mean(axis=0), f_measure.mean(axis=0)


def _optimiser(schedule: optax.Schedule) -> optax.GradientTransformation:
    """Muon for the hidden kernels, and Adam for the rest."""

    def axes(x: Array) -> optax.contrib.MuonDimensionNumbers | None:
        is_hidden_kernel = x.ndim > 1 and x.shape[-1] > 8
        return optax.contrib.MuonDimensionNumbers(tuple(range(x.ndim - 1)), x.ndim - 1) if is_hidden_kernel else None

    kernels = functools.partial(jax.tree.map, axes)
    muon = optax.contrib.muon(schedule, weight_decay=0.05, muon_weight_dimension_numbers=kernels, consistent_rms=0.2)
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def follow(course: Course, out: Path, seed: int) -> None:
    """Train, from the checkpoint in `out` if there is one, and write the weights there."""
    network, steps = course.network, course.steps

    def schedule(step: Array) -> Array:
        return RATE * jnp.minimum((step + 1) / 100, 1.005 - step / steps)

    def objective(params: train.Params, batch: Maps) -> tuple[Array, dict[str, Array]]:
        logits = network.apply({"params": params}, batch[..., : course.cues])
        return course.loss(jnp.asarray(logits), batch[..., course.cues :])

    config = train.Training(steps, schedule=schedule, optimiser=_optimiser)
    start = jax.jit(lambda key: train.init(network.init(key, jnp.zeros((1, 8, 8, course.cues)))["params"], config))
    advance = jax.jit(lambda state, batch: train.step(state, batch, objective, config), donate_argnums=0)
    state, checkpoint, outcomes = start(jax.random.key(seed)), out / "checkpoint.safetensors", []
    key = digest(steps, seed, repr(network), UNet, follow, course.loss, *course.code)
    out.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        with open_archive(checkpoint, _KIND) as (arrays, header):
            if header["key"] != key:
                raise OutputError(f"{checkpoint}: is of other settings or code; remove it or use another --out")
            state = fill(state, arrays)
    for step in range(int(state.step), steps):
        state, (_, values) = advance(state, course.batch(seed, step))
        outcomes.append(jax.device_get(values))
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            save_archive(checkpoint, _KIND, state, {"key": key})
            means = (f"{name} {np.mean([x[name] for x in outcomes]):.4f}" for name in values)
            say(f"step {step + 1} of {steps}: {', '.join(means)}")
            outcomes.clear()
    weights = {name: x.astype(np.float16) for name, x in named_arrays(state.params).items()}
    file, metadata = out / "decider.safetensors", {"training": json.dumps({"steps": steps, "seed": seed})}
    write_atomically(file, safetensors.numpy.save(weights, metadata))
    say(f"The weights are in {file}; to use them, copy that file into {course.package.replace('.', '/')}/")


def main(course: Course, description: str | None, out: Path) -> int:
    parser, default = argparse.ArgumentParser(description=description), "default: %(default)s"
    parser.add_argument("--out", type=Path, default=out, metavar="DIR", help=default)
    parser.add_argument("--steps", type=number(int, 1), default=course.steps, metavar="N", help=default)
    parser.add_argument("--seed", type=SEED, default=0)
    arguments = parser.parse_args()
    # The pictures are too small to gain from OpenCV's threads.
    cv2.setNumThreads(0)
    return run_command(lambda: follow(course._replace(steps=arguments.steps), arguments.out, arguments.seed))
