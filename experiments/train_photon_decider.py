"""Trains the decider of DFS on generated clips, and writes its weights. The same command resumes."""

import functools
import sys
from pathlib import Path

import deciders
import jax
import jax.numpy as jnp
import numpy as np
import optax
import photon_clips
from deciders import Course, Maps, mask_losses
from jaxtyping import Array, Float
from photon_clips import FRAMES, SIDE, Clip
from scenes import canvas, figures, surfaces
from scenes.canvas import Rng, chance

from jbgs.dfs import Adaptive, compass
from jbgs.dfs.adaptive import cues as cue_module
from jbgs.dfs.adaptive import foreground, noise
from jbgs.dfs.adaptive.blocks import corners, mean_of
from jbgs.dfs.adaptive.cues import CANDIDATES, CUES, MODEL_ERROR, Evidence, cues
from jbgs.dfs.adaptive.decider import NETWORK, blend
from jbgs.ops.fusion import unfused

STEPS, BATCH = 8_000, 16
POOL, STEPS_A_CLIP, EXAMPLES_A_CLIP = 300, 3, 10
"""Batches are drawn from the latest clips, so that each example is seen about 5 times, turned and mirrored."""
MISS_WEIGHT, GHOST_WEIGHT, SCENE_WEIGHT = 1.4, 0.4, 0.15
_FIRST_MOTIONS = np.array(compass(1).velocities, np.float32)
Examples = Float[np.ndarray, "example 14 side side"]
"""The planes of `Evidence`, then the true foreground, the objects and the ghosts."""


@jax.jit
def _traces(residuals: Array, past: Array, steering: Array, beta: Array, support: Array) -> tuple[Array, Array]:
    """What the foreground's experts make of a clip, and the variance that they expect."""
    config = Adaptive()
    expected = noise.expected_noise(beta, support, beta.mean(), config)

    def step(
        carry: tuple[foreground.Tracker, Array], residual: Array
    ) -> tuple[tuple[foreground.Tracker, Array], Array]:
        tracker, info = foreground.step(*carry, residual, jnp.ones_like(beta), expected, config)
        return (tracker, info.predicted), jnp.concatenate([info.filtered[None], tracker.means])

    start = foreground.init((SIDE, SIDE), len(steering))._replace(steering=steering, means=jnp.stack([past, past]))
    return jax.lax.scan(step, (start, jnp.zeros_like(beta)), residuals)[1], expected.variance


def _steering(rng: Rng, velocities: np.ndarray) -> np.ndarray:
    """In a long stream the experts have mostly learnt the motions already."""
    steering = np.zeros_like(_FIRST_MOTIONS)
    for velocity in velocities:
        nearest = np.linalg.norm(_FIRST_MOTIONS - velocity, axis=1).argmin()
        steering[nearest] = (velocity - _FIRST_MOTIONS[nearest]) * (nearest > 0 and chance(rng, 0.6))
    return steering


def _examples(rng: Rng, clip: Clip) -> Examples:
    beta, support = clip.background, clip.support
    residuals, slow_step = (clip.counts - beta) * (support / (support + 1)), foreground.MEAN_STEPS[1]
    past = clip.standing + np.sqrt(beta * slow_step / 2) * rng.standard_normal(beta.shape, np.float32)
    forward, variance = jax.device_get(_traces(residuals, past, _steering(rng, clip.velocities), beta, support))
    past = (clip.rates[-1] - beta) * (np.abs(clip.velocities).max(initial=0) < 0.15)
    past = past + np.sqrt(beta * slow_step / 2) * rng.standard_normal(beta.shape, np.float32)
    backward = np.asarray(_traces(residuals[::-1], past, _steering(rng, -clip.velocities), beta, support)[0])[::-1]
    examples = []
    for i in range(EXAMPLES_A_CLIP):
        t = rng.integers(FRAMES) if chance(rng, 0.1) else rng.integers(*((10, FRAMES - 10) if i % 2 else (14, FRAMES)))
        two_sided = np.full_like(beta, i % 2)
        if i % 2 and chance(rng, 0.15):
            two_sided = (3 * canvas.field(rng, 30)[:SIDE, :SIDE] + 1).clip(0, 1)
        other = forward[t] + two_sided * (backward[t] - forward[t])
        truth = clip.rates[t] - beta, clip.objects[t], clip.ghosts
        examples.append([residuals[t], *forward[t], *other, two_sided, beta, support, variance, *truth])
    return np.array(examples, np.float32)


@functools.lru_cache(POOL + 1)
def _clip(seed: int, index: int) -> Examples:
    rng = np.random.default_rng([seed, 0, index])
    return _examples(rng, photon_clips.generate(rng))


@jax.jit
def _as_batch(examples: Examples) -> Maps:
    def one(planes: Array) -> Array:
        evidence = Evidence(planes[0], planes[1:4], planes[4:7], *planes[7:11])
        inputs, candidates = cues(evidence)
        unit = (evidence.variance + (MODEL_ERROR * evidence.background) ** 2) ** -0.5
        truth, objects, ghosts, unit = jnp.unstack(corners(jnp.stack([*planes[11:], unit])), axis=1)
        kinds = jnp.stack([mean_of(ghosts * (1 - objects)), mean_of(objects)])
        scene = (jnp.concatenate([candidates, truth[:, None]], axis=1) * unit[:, None]).reshape(-1, *kinds.shape[1:])
        labels = jnp.concatenate([jnp.maximum(objects, ghosts), kinds, scene])
        return jnp.concatenate([inputs, unfused(lambda x: jnp.moveaxis(x, 0, -1), labels)], axis=-1)

    return jax.lax.map(one, examples)


def batch(seed: int, step: int) -> Maps:
    rng, newest = np.random.default_rng([seed, 1, step]), step // STEPS_A_CLIP + min(step + BATCH, POOL // 2)
    examples = []
    for index in rng.integers(max(newest - POOL, 0), newest, BATCH).tolist():
        example = np.rot90(_clip(seed, index)[rng.integers(EXAMPLES_A_CLIP)], rng.choice([0, 0, 0, 1, 2, 3]), (1, 2))
        examples.append(example[..., :: rng.choice([-1, 1])])
    return _as_batch(np.stack(examples))


def loss(logits: Maps, labels: Maps) -> tuple[Float[Array, ""], dict[str, Array]]:
    """That of the masks, that of telling ghosts from objects, and the logarithm of the scene's error, as in PSNR."""
    changes, ghosts, objects = labels[..., :4], labels[..., 4], labels[..., 5]
    (entropy,), (f_measure,) = mask_losses(logits[..., :4], changes, 1 + (MISS_WEIGHT - 1) * changes)
    surprise = optax.sigmoid_binary_cross_entropy(logits[..., 4], ghosts / (ghosts + objects + 1e-6))
    ghost_entropy = jnp.sum((ghosts + objects) * surprise) / (jnp.sum(ghosts + objects) + 1)
    shares, scene = unfused(lambda *x: [jnp.moveaxis(part, -1, 0) for part in x], logits[..., 5:], labels[..., 6:])
    scene = scene.reshape(4, CANDIDATES + 1, *scene.shape[1:])
    errors = mean_of((blend(shares, scene[:, :-1]) - scene[:, -1]) ** 2).reshape(len(logits), -1).mean(axis=1)
    scene_loss = jnp.log(errors + 0.01).mean()
    total = entropy + 0.5 * (1 - f_measure) + GHOST_WEIGHT * ghost_entropy + SCENE_WEIGHT * scene_loss
    return total, {"entropy": entropy, "F": f_measure, "ghost entropy": ghost_entropy, "scene": scene_loss}


_CODE = photon_clips, canvas, figures, surfaces, cue_module, foreground, noise
COURSE = Course("jbgs.dfs.adaptive", NETWORK, CUES, STEPS, batch, loss, _CODE)

if __name__ == "__main__":
    sys.exit(deciders.main(COURSE, __doc__, Path("out", "photon_decider")))
