"""Trains the decider of `fast` on generated scenes, and writes its weights. The same command resumes."""

import functools
import sys
from pathlib import Path

import deciders
import jax
import jax.numpy as jnp
import numpy as np
import scenes
from deciders import Maps
from jaxtyping import Array, Bool, Float
from scenes.clip import Example, Scene, example, generate

from jbgs.fast import cues as cue_module
from jbgs.fast.cues import CUES, cues
from jbgs.fast.decider import DECIDER
from jbgs.ops.pixels import to_unit
from jbgs.ops.unet import fold

STEPS, BATCH = 64_000, 12
POOL, STEPS_A_SCENE = 500, 4
"""Batches are drawn from the latest scenes. A new one comes every few steps, so each frame is seen about 4 times."""
FINE_FROM = 44_000
"""From this step on, scenes have their finer details."""
GHOST_WEIGHT = 0.3
MISS_WEIGHT, SHADOW_WEIGHT = 1.7, 2.0
"""The F-measure is highest when a pixel is marked at somewhat less than even odds, unless it may be a shadow."""


@functools.lru_cache(POOL + 1)
def _scene(seed: int, index: int, is_fine: bool) -> Scene:
    return generate(np.random.default_rng([seed, 0, index]), is_fine)


@jax.jit
def _maps(examples: Example, mirrored: Bool[np.ndarray, " batch"]) -> Maps:
    def one(item: tuple[Example, Array]) -> Array:
        (frame, prior, masks, is_clean), is_mirrored = item
        planes = jnp.concatenate([jnp.moveaxis(to_unit(frame), -1, 0), prior, masks])
        planes = jnp.where(is_mirrored, planes[..., ::-1], planes)
        objects, ghosts, shadows = jnp.unstack(fold(planes[9:]), axis=1)
        labels = jnp.stack([x for pair in zip(objects - shadows, ghosts, strict=True) for x in pair], -1)
        return jnp.concatenate([cues(planes[:3], planes[3:9], is_clean), labels], -1)

    return jax.lax.map(one, (examples, mirrored))


def batch(seed: int, step: int) -> Maps:
    """The cues, then labels in the order of the network's output. A shadow is labelled -1."""
    rng, newest = np.random.default_rng([seed, 1, step]), step // STEPS_A_SCENE + min(step + BATCH, POOL // 2)
    examples = [
        example(_scene(seed, i, step >= FINE_FROM), rng)
        for i in rng.integers(max(newest - POOL, 0), newest, BATCH).tolist()
    ]
    return _maps(jax.tree.map(lambda *parts: np.stack(parts), *examples), rng.random(BATCH) < 0.5)


def loss(logits: Maps, labels: Maps) -> tuple[Float[Array, ""], dict[str, Array]]:
    labels, shadows = jax.nn.relu(labels), jax.nn.relu(-labels)
    weights = 1 + (MISS_WEIGHT - 1) * labels + (SHADOW_WEIGHT - 1) * shadows
    (entropy, ghost_entropy), (f_measure, _) = deciders.mask_losses(logits, labels, weights, kinds=2)
    total = entropy + 0.5 * (1 - f_measure) + GHOST_WEIGHT * ghost_entropy
    return total, {"entropy": entropy, "F": f_measure, "ghost entropy": ghost_entropy}


COURSE = deciders.Course("jbgs.fast", DECIDER, CUES, STEPS, batch, loss, [scenes, cue_module])

if __name__ == "__main__":
    sys.exit(deciders.main(COURSE, __doc__, Path("out", "decider")))
