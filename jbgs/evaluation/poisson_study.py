"""Section 5 of the DFS paper: the algorithm as published, beside its baselines."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jbgs import dfs, metrics
from jbgs.datasets.synthetic import PhotonScene
from jbgs.dfs.stream import Config
from jbgs.evaluation.formats import Table
from jbgs.ops.windows import box_mean
from jbgs.settings import override

ALPHAS = 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 1.0
UP_LEFT, UP_RIGHT, DOWN_RIGHT = 4, 2, 8
"""Experts of `dfs.compass`."""
PAPER = override(
    dfs.Published(),
    {"background.dynamics": dfs.compass(1 / 50, periodic=True), "foreground.dynamics": dfs.compass(1, periodic=True)},
)
"""Algorithm 1 for a scene that wraps around."""
_COLUMNS = {
    "background_rmse": "Background RMSE",
    "scene_rmse": "Scene RMSE",
    "f_measure": "Mask F",
    "background_lead": "Right background motion",
    "foreground_lead": "Right object motion",
    "turn_delay": "Frames to turn",
}


@jax.jit
def moving_average(counts: Float[Array, "frame height width"], alpha: float) -> Float[Array, "frame height width"]:
    """The baseline of section 3."""

    def step(sums: tuple[Array, Array], frame: Array) -> tuple[tuple[Array, Array], Array]:
        total, weight = alpha * sums[0] + frame, alpha * sums[1] + 1
        return (total, weight), total / weight

    return jax.lax.scan(step, (jnp.zeros(counts.shape[1:]), jnp.zeros(())), counts)[1]


def rmse(estimate: Any, truth: np.ndarray) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean((np.asarray(estimate) - truth) ** 2)))


def f_measure(masks: Any, truth: np.ndarray) -> float:
    """F over all frames."""
    by_frame = jax.device_get(jax.jit(metrics.confusion)(masks, truth * np.uint8(metrics.MOTION)))
    return metrics.scores(metrics.Counts(*(int(np.sum(x, dtype=np.int64)) for x in by_frame)))["f_measure"]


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
    """Each method's scores and regret, and the estimates of the first."""

    table: dict[str, dict[str, float]]
    estimates: dfs.Estimates
    regrets: dict[str, Float[np.ndarray, " frame"]]


def with_changes(methods: Mapping[str, Config], changes: Mapping[str, Any]) -> dict[str, Config]:
    """Each change goes to the methods of one form: that of the first method that has such a setting."""
    changed = dict(methods)
    for path, value in changes.items():
        owners = (x for x in methods.values() if hasattr(x, path.partition(".")[0]))
        form = type(next(owners, next(iter(methods.values()))))
        changed = {name: override(x, {path: value}) if type(x) is form else x for name, x in changed.items()}
    return changed


def run_study(scene: PhotonScene, methods: Mapping[str, Config]) -> Study:
    """Errors count from a fifth of the way in: frame 200 of the paper's 1,000."""
    start, table, regrets = len(scene.counts) // 5, {}, {}
    for name, config in methods.items():
        state = dfs.init((scene.counts.shape[1], scene.counts.shape[2]), config)
        estimates = jax.device_get(jax.jit(dfs.run)(state, scene.counts, config)[1])
        has_compasses = estimates.background_weights.shape[1] == estimates.foreground_weights.shape[1] == 9
        table[name] = {
            "background_rmse": rmse(estimates.background[start:], scene.backgrounds[start:]),
            "scene_rmse": rmse((estimates.background + estimates.foreground)[start:], scene.rates[start:]),
            "f_measure": f_measure(estimates.mask[start:], scene.masks[start:]),
        } | (tracking(estimates, start) if has_compasses else {})
        regrets[name] = _regret(estimates, scene)
        if len(table) == 1:
            first = estimates
    error, alpha = best_moving_average(scene.counts, scene.backgrounds, start)
    average = moving_average(scene.counts, alpha)[start:]
    difference = box_mean(scene.counts[start:] - average, 2)
    table[f"Moving average, alpha {alpha:g}"] = {
        "background_rmse": error,
        "scene_rmse": rmse(average, scene.rates[start:]),
        "f_measure": max(f_measure(difference > t, scene.masks[start:]) for t in np.arange(0.75, 2.5, 0.25)),
    }
    return Study(table, first, regrets)


def study_table(study: Study) -> Table:
    """A row for each method."""
    rows = [[name, *(f"{row[x]:.4g}" if x in row else "" for x in _COLUMNS)] for name, row in study.table.items()]
    return Table("", ["", *_COLUMNS.values()], rows, [{"name": name, **row} for name, row in study.table.items()])
