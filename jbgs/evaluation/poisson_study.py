"""Section 5 of the DFS paper: the algorithm as published, beside its baselines."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs import dfs, metrics
from jbgs.datasets.synthetic import PhotonScene
from jbgs.ops.windows import box_mean
from jbgs.settings import override

ALPHAS = 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 1.0
UP_LEFT, UP_RIGHT, DOWN_RIGHT = 4, 2, 8
"""Experts of `dfs.compass`."""
PERIODIC = {"background": dfs.compass(1 / 50, periodic=True), "foreground": dfs.compass(1, periodic=True)}
PAPER = override(dfs.Published(), {f"{bank}.dynamics": shifts for bank, shifts in PERIODIC.items()})
_METHODS: dict[str, dfs.Published | dfs.Adaptive] = {
    "DFS as published": PAPER,
    "DFS without dynamics": override(PAPER, {f"{bank}.dynamics": dfs.compass() for bank in PERIODIC}),
    "DFS, adaptive": override(dfs.Adaptive(), {f"{bank}_dynamics": shifts for bank, shifts in PERIODIC.items()}),
}


@jax.jit
def moving_average(counts: Float[Array, "frame height width"], alpha: float) -> Float[Array, "frame height width"]:
    """The baseline of section 3."""

    def step(sums: tuple[Array, Array], frame: Array) -> tuple[tuple[Array, Array], Array]:
        total, weight = alpha * sums[0] + frame, alpha * sums[1] + 1
        return (total, weight), total / weight

    return jax.lax.scan(step, (jnp.zeros(counts.shape[1:]), jnp.zeros(())), counts)[1]


def rmse(estimate: Any, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(estimate) - truth) ** 2)))


def f_measure(masks: Any, truth: np.ndarray) -> float:
    counts = jax.jit(metrics.confusion)(masks, truth * np.uint8(metrics.MOTION))
    return metrics.scores(metrics.Counts(*(int(np.sum(x, dtype=np.int64)) for x in jax.device_get(counts))))[
        "f_measure"
    ]


def best_moving_average(counts: Any, backgrounds: np.ndarray, start: int) -> tuple[float, float]:
    """The least background RMSE from frame `start` on, and its α."""
    return min((rmse(np.asarray(moving_average(counts, a))[start:], backgrounds[start:]), a) for a in ALPHAS)


def tracking(estimates: dfs.Estimates, start: int) -> dict[str, float]:
    """How often the true motions lead, and how many frames it takes to follow the turn."""
    background, foreground = (
        np.argmax(w, axis=1) for w in (estimates.background_weights, estimates.foreground_weights)
    )
    turn = len(foreground) // 2
    right = foreground == np.where(np.arange(len(foreground)) <= turn, UP_RIGHT, DOWN_RIGHT)
    return {
        "background_lead": float(np.mean(background[start:] == UP_LEFT)),
        "foreground_lead": float(np.mean(right[start:])),
        "turn_delay": int(np.argmax([*right[turn + 1 :], True])) + 1,
    }


def _regret(estimates: dfs.Estimates, scene: PhotonScene) -> Float[np.ndarray, " frame"]:
    """The summed Poisson loss of the predictions, beyond that of the true rates."""
    predicted = np.maximum(estimates.predicted_background + estimates.predicted_foreground, 0)[:-1]
    losses = [
        (r - scene.counts[1:] * np.log(r + PAPER.stability)).sum(axis=(1, 2)) for r in (predicted, scene.rates[1:])
    ]
    return np.cumsum(losses[0] - losses[1])


class Study(NamedTuple):
    table: dict[str, dict[str, float]]
    published: dfs.Estimates
    regrets: dict[str, Float[np.ndarray, " frame"]]


def run_study(scene: PhotonScene) -> Study:
    """Errors count from a fifth of the way in: frame 200 of the paper's 1,000."""
    start, table, regrets = len(scene.counts) // 5, {}, {}
    for name, config in _METHODS.items():
        state = dfs.init((scene.counts.shape[1], scene.counts.shape[2]), config)
        estimates = jax.device_get(jax.jit(dfs.run)(state, scene.counts, config)[1])
        table[name] = {
            "background_rmse": rmse(estimates.background[start:], scene.backgrounds[start:]),
            "scene_rmse": rmse((estimates.background + estimates.foreground)[start:], scene.rates[start:]),
            "f_measure": f_measure(estimates.mask[start:], scene.masks[start:]),
        } | (tracking(estimates, start) if estimates.foreground_weights.shape[1] > 1 else {})
        regrets[name] = _regret(estimates, scene)
        if config is PAPER:
            published = estimates
    error, alpha = best_moving_average(scene.counts, scene.backgrounds, start)
    average = moving_average(scene.counts, alpha)[start:]
    difference = box_mean(scene.counts[start:] - average, 2)
    table[f"Moving average, alpha {alpha:g}"] = {
        "background_rmse": error,
        "scene_rmse": rmse(average, scene.rates[start:]),
        "f_measure": max(f_measure(difference > t, scene.masks[start:]) for t in np.arange(0.75, 2.5, 0.25)),
    }
    return Study(table, published, regrets)
