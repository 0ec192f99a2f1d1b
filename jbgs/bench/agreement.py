"""Whether the device in use computes what a CPU does."""

from collections.abc import Mapping

import jax
import numpy as np

import jbgs
from jbgs import dfs
from jbgs.bench.isolation import isolated
from jbgs.bench.measuring import Row
from jbgs.datasets.synthetic import photon_scene, street

_SIZE = 120, 160
LIMITS = {
    "paper, float32 output": 1e-3,
    "paper, float32 gradient": 1e-2,
    "paper, bfloat16 output": 0.05,
    "paper, bfloat16 gradient": 0.2,
    "fast, backgrounds": 0.01,
    "fast, masks": 0.02,
    "DFS, backgrounds": 0.01,
}
"""Of `difference`. Rounding stays well below these, and a wrong operation gives about 1."""
Results = Mapping[str, np.ndarray]


def _paper(frames: np.ndarray, precision: str) -> tuple[np.ndarray, np.ndarray]:
    recipe = jbgs.override(jbgs.PAPER, {"network.precision": precision})

    @jax.jit
    def compute(frames: jax.Array) -> tuple[jax.Array, object]:
        params = jbgs.init_params(jax.random.key(0), recipe, *_SIZE)
        return jbgs.reconstruct(recipe, params, frames), jax.grad(jbgs.objective(recipe))(params, frames)

    output, gradient = jax.device_get(compute(frames))
    # An untrained network is near one half everywhere, which would hide any error.
    return output - 0.5, np.concatenate([x.ravel() for x in jax.tree.leaves(gradient)])


def _results(exact: bool) -> Results:
    """With `exact`, float32 stands in for bfloat16."""
    frames, counts = np.stack([frame for frame, _ in street(40, _SIZE)]), photon_scene(40, (64, 64)).counts
    single = _paper(frames[::20], "float32")
    half, fast, config = single if exact else _paper(frames[::20], "bfloat16"), jbgs.segment(frames), dfs.Adaptive()
    rates = jax.jit(lambda x: dfs.run(dfs.init(x.shape[1:], config), x, config)[1].background)(counts)
    return dict(zip(LIMITS, (*single, *half, fast.backgrounds, fast.masks, np.asarray(rates)), strict=True))


def _on_cpu() -> Results:
    jax.config.update("jax_platforms", "cpu")
    return _results(exact=True)


def difference(found: np.ndarray, expected: np.ndarray) -> float:
    """The mean absolute difference, over the mean absolute value that is expected."""
    return float(np.abs(found.astype(float) - expected).sum() / np.abs(expected.astype(float)).sum())


def compare(found: Results, expected: Results) -> Row:
    differences = {name: difference(found[name], expected[name]) for name in expected}
    details = {name: {"note": f"{x:.1e}, limit {LIMITS[name]:g}"} for name, x in differences.items()}
    # So written that NaN fails too.
    wrong = [name for name, x in differences.items() if not x <= LIMITS[name]]
    error = f"too large in {' and '.join(wrong)}" if wrong else None
    return Row("difference from the CPU", None, details=details, error=error)


def row() -> Row:
    """The CPU's results come from a process that has no other device, and so takes the CPU's own paths."""
    return compare(_results(exact=False), isolated(_on_cpu))
