"""Trains the decider of `fast` on generated scenes, and writes its weights. The same command resumes."""

import argparse
import functools
import json
import sys
from pathlib import Path

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
import scenes
from jaxtyping import Array, Float
from scenes.clip import Scene, example, generate

from jbgs import train
from jbgs.cli.options import SEED, number
from jbgs.cli.process import run_command, say
from jbgs.errors import OutputError
from jbgs.fast import cues as cue_module
from jbgs.fast.cues import CUES, cues, fold
from jbgs.fast.decider import Decider
from jbgs.io.archive import fill, named_arrays, open_archive, save_archive
from jbgs.io.workspace import write_atomically
from jbgs.ops.fusion import unfused
from jbgs.runtime.keys import digest

STEPS, BATCH, RATE = 27_000, 12, 2e-3
POOL, STEPS_A_SCENE = 500, 4
"""Batches are drawn from the latest scenes. A new one comes every few steps, so each frame is seen about 4 times."""
HARD_FROM = 12_500
"""From this step on, scenes have more shadows, and a marked shadow costs `SHADOW_WEIGHT` times as much."""
SHADOW_WEIGHT = 4.0
GHOST_WEIGHT = 0.3
MISS_WEIGHT = 2.0
"""The F-measure is highest when a pixel is marked at somewhat less than even odds."""
CHECKPOINT_STEPS = 500
_KIND = "jbgs decider checkpoint"
Batch = Float[Array, "batch rows columns channel"]
"""The cues, then the labels in the order of the network's output."""


@functools.lru_cache(POOL + 1)
def _scene(seed: int, index: int, hard: bool) -> Scene:
    return generate(np.random.default_rng([seed, 0, index]), hard)


def examples(seed: int, step: int) -> Float[np.ndarray, "batch 11 height width"]:
    """A function of the seed and the step alone, so that training can resume."""
    rng, newest = np.random.default_rng([seed, 1, step]), step // STEPS_A_SCENE + min(step + BATCH, POOL // 2)
    return np.stack(
        [
            example(_scene(seed, i, step >= HARD_FROM), rng)
            for i in rng.integers(max(newest - POOL, 0), newest, BATCH).tolist()
        ]
    )


@jax.jit
def as_batch(planes: Float[Array, "batch 11 height width"]) -> Batch:
    def one(planes: Array) -> Array:
        labels = fold(planes[9:])
        return jnp.concatenate(
            [cues(planes[:3], planes[3:9]), jnp.moveaxis(labels.reshape(8, *labels.shape[2:]), 0, -1)], -1
        )

    return jax.lax.map(one, planes)


def objective(params: train.Params, batch: Batch) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Cross-entropy, in which a picture with little in it counts for more, plus one less a soft F-measure."""
    logits, labels = jnp.asarray(Decider().apply({"params": params}, batch[..., :CUES])), batch[..., CUES:]
    labels, shadows = jax.nn.relu(labels), jax.nn.relu(-labels)

    def total(x: Array) -> Float[Array, "batch 2"]:
        return unfused(lambda row: row.reshape(len(x), -1, 2).sum(axis=1), x.reshape(*x.shape[:2], -1).sum(axis=1))

    chances, area = jax.nn.sigmoid(logits), total(labels)
    surprise = optax.sigmoid_binary_cross_entropy(logits, labels) * (
        1 + (MISS_WEIGHT - 1) * labels + (SHADOW_WEIGHT - 1) * shadows
    )
    entropy = (total(surprise) / jnp.sqrt(2000 * (area + 200))).mean(axis=0)
    f_measure = ((2 * total(chances * labels) + 20) / (total(chances) + area + 20)).mean(axis=0)
    loss = entropy[0] + 0.5 * (1 - f_measure[0]) + GHOST_WEIGHT * entropy[1]
    return loss, {"entropy": entropy[0], "F": f_measure[0], "ghost entropy": entropy[1]}


def optimiser(schedule: optax.Schedule) -> optax.GradientTransformation:
    """Muon for the hidden kernels, and Adam for the rest."""

    def axes(x: Array) -> optax.contrib.MuonDimensionNumbers | None:
        is_hidden_kernel = x.ndim > 1 and x.shape[-1] > 8
        return optax.contrib.MuonDimensionNumbers(tuple(range(x.ndim - 1)), x.ndim - 1) if is_hidden_kernel else None

    kernels = functools.partial(jax.tree.map, axes)
    muon = optax.contrib.muon(schedule, weight_decay=0.05, muon_weight_dimension_numbers=kernels, consistent_rms=0.2)
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def train_decider(out: Path, steps: int, seed: int) -> None:
    def schedule(step: Array) -> Array:
        return RATE * jnp.minimum((step + 1) / 100, 1.005 - step / steps)

    config = train.Training(steps, batch_size=BATCH, schedule=schedule, optimiser=optimiser)
    start = jax.jit(lambda key: train.init(Decider().init(key, jnp.zeros((1, 8, 8, CUES)))["params"], config))
    advance = jax.jit(lambda state, batch: train.step(state, batch, objective, config), donate_argnums=0)
    state, checkpoint, outcomes = start(jax.random.key(seed)), out / "checkpoint.safetensors", []
    key = digest(steps, seed, scenes, cue_module, Decider, train_decider)
    out.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        with open_archive(checkpoint, _KIND) as (arrays, header):
            if header["key"] != key:
                raise OutputError(f"{checkpoint}: is of other settings or code; remove it or use another --out")
            state = fill(state, arrays)
    for step in range(int(state.step), steps):
        state, (_, values) = advance(state, as_batch(examples(seed, step)))
        outcomes.append(jax.device_get(values))
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            save_archive(checkpoint, _KIND, state, {"key": key})
            means = (f"{name} {np.mean([x[name] for x in outcomes]):.4f}" for name in values)
            say(f"step {step + 1} of {steps}: {', '.join(means)}")
            outcomes.clear()
    weights = {name: x.astype(np.float16) for name, x in named_arrays(state.params).items()}
    metadata = {"training": json.dumps({"steps": steps, "seed": seed})}
    write_atomically(out / "decider.safetensors", safetensors.numpy.save(weights, metadata))
    say(f"The weights are in {out / 'decider.safetensors'}; to use them, copy that file into jbgs/fast/")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out", "decider"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--steps", type=number(int, 1), default=STEPS, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=SEED, default=0)
    arguments = parser.parse_args()
    # The pictures are too small to gain from OpenCV's threads.
    cv2.setNumThreads(0)
    return run_command(lambda: train_decider(arguments.out, arguments.steps, arguments.seed))


if __name__ == "__main__":
    sys.exit(main())
