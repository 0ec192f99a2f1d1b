"""Benchmarks of the TV prox and of DFS."""

import functools
import time
from collections.abc import Callable

import jax
import numpy as np

import jbgs
from jbgs import dfs
from jbgs.bench import numpy_dfs
from jbgs.bench.measuring import Row, measure, timed
from jbgs.bench.subtractors import installed
from jbgs.datasets.synthetic import landscape, photon_scene
from jbgs.evaluation.poisson_study import PAPER, f_measure, rmse

Size = tuple[int, int]
_WEIGHT, _GAP = 0.1, 1e-3


def _chambolle(image: np.ndarray, weight: float, iterations: int) -> np.ndarray:
    from skimage.restoration import denoise_tv_chambolle

    return denoise_tv_chambolle(image, weight, eps=0, max_num_iter=iterations)


def _fewest_iterations(is_enough: Callable[[int], bool]) -> int:
    count = 4
    while not is_enough(count):
        count += max(count // 8, 1)
    return count


def tv_prox(size: Size) -> Row:
    """Each solver takes the fewest iterations that bring the objective within 0.1% of its minimum."""
    image = (landscape(size) + np.random.default_rng(0).normal(0, 0.1, size)).astype(np.float32)

    def objective(x: np.ndarray) -> float:
        return np.sum((np.asarray(x, float) - image) ** 2) / 2 + _WEIGHT * numpy_dfs.total_variation(
            np.asarray(x, float)
        )

    def solve(x: jax.Array, iterations: int) -> jax.Array:
        return jbgs.tv_prox(x, _WEIGHT, iterations)[0]

    def reached(iterations: int) -> float:
        return objective(jax.jit(solve, static_argnums=1)(image, iterations))

    goal = reached(2000) * (1 + _GAP)
    count = _fewest_iterations(lambda n: reached(n) <= goal)
    row, _ = measure(f"image of {size[1]}×{size[0]}", 1, functools.partial(solve, iterations=count), image)
    row.traffic_bytes, row.details = 9 * image.nbytes * count, {"iterations": count}
    row.peers = {"scikit-image": None, "PyTorch, same iteration": None}
    if installed("skimage"):
        needed = row.details["peer_iterations"] = _fewest_iterations(
            lambda n: objective(_chambolle(image, _WEIGHT, n)) <= goal
        )
        row.peers["scikit-image"] = timed(lambda: _chambolle(image, _WEIGHT, needed))[0]
    if installed("torch") and installed("cv2"):
        from jbgs.bench import torch_peer

        row.peers["PyTorch, same iteration"] = timed(torch_peer.tv_prox(image, _WEIGHT, count))[0]
    return row


def stream(size: Size, frames: int, streams: int = 1, adaptive: bool = False, peers: bool = False) -> Row:
    scene, config = photon_scene(frames, size), dfs.Adaptive() if adaptive else PAPER

    def run(counts: jax.Array) -> tuple[jax.Array, ...]:
        estimates = dfs.run(dfs.init(size, config), counts, config)[1]
        return estimates.background, estimates.foreground, estimates.mask

    counts = np.stack([np.roll(scene.counts, i, axis=2) for i in range(streams)]) if streams > 1 else scene.counts
    row, program = measure(
        f"frame of {size[1]}×{size[0]}", frames * streams, jax.vmap(run) if streams > 1 else run, counts
    )
    row.traffic_bytes = (2 * 18 + 3) * scene.counts[0].nbytes
    if not peers:
        return row

    def accuracy(backgrounds: np.ndarray, masks: np.ndarray) -> dict[str, float]:
        late = slice(frames // 2, None)
        return {
            "rmse": rmse(backgrounds[late], scene.backgrounds[late]),
            "f": f_measure(masks[late], scene.masks[late]),
        }

    background, _, mask = jax.device_get(program(counts))
    row.details, row.peers["NumPy with scikit-image"] = accuracy(background, mask), None
    if installed("skimage"):
        # scikit-image's first iteration returns its input, so it needs one more for the same number of updates.
        def prox(x: np.ndarray, weight: float, lower: float) -> np.ndarray:
            return np.maximum(_chambolle(x, weight, PAPER.iterations + 1), lower)

        start = time.perf_counter()
        results = list(numpy_dfs.algorithm_1(scene.counts, PAPER, prox))
        row.peers["NumPy with scikit-image"] = (time.perf_counter() - start) / frames
        background, foreground = (
            np.stack([result[name] for result in results]) for name in ("background", "foreground")
        )
        row.details |= {f"peer_{k}": x for k, x in accuracy(background, foreground > PAPER.mask_threshold).items()}
    return row
