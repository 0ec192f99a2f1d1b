"""Benchmarks of the TV prox and of DFS."""

import functools
import time
from collections.abc import Callable, Collection

import jax
import numpy as np

import jbgs
from jbgs import dfs
from jbgs.bench import numpy_dfs
from jbgs.bench.measuring import Row, frame_of, measure, timed, torch_seconds
from jbgs.bench.subtractors import installed
from jbgs.datasets.synthetic import landscape, photon_scene
from jbgs.evaluation.poisson_study import PAPER, f_measure, rmse
from jbgs.method import Size

_WEIGHT, _GAP = 0.1, 1e-3


def _chambolle(image: np.ndarray, weight: float, iterations: int) -> np.ndarray:
    from skimage.restoration import denoise_tv_chambolle

    return denoise_tv_chambolle(image, weight, eps=0, max_num_iter=iterations)


def _fewest_iterations(is_enough: Callable[[int], bool]) -> int:
    count = 4
    while not is_enough(count):
        count += max(count // 8, 1)
    return count


def _objective(x: np.ndarray | jax.Array, image: np.ndarray) -> float:
    x = np.asarray(x, float)
    return np.sum((x - image) ** 2) / 2 + _WEIGHT * numpy_dfs.total_variation(x)


def _chambolle_seconds(image: np.ndarray, goal: float) -> float:
    needed = _fewest_iterations(lambda n: _objective(_chambolle(image, _WEIGHT, n), image) <= goal)
    return timed(lambda: _chambolle(image, _WEIGHT, needed))[0]


def tv_prox(size: Size, peers: Collection[str]) -> Row:
    """Each solver takes the fewest iterations that bring the objective within 0.1% of its minimum."""
    image = (landscape(size) + np.random.default_rng(0).normal(0, 0.1, size)).astype(np.float32)

    def solve(x: jax.Array, iterations: int) -> jax.Array:
        return jbgs.tv_prox(x, _WEIGHT, iterations)[0]

    def reached(iterations: int) -> float:
        return _objective(jax.jit(solve, static_argnums=1)(image, iterations), image)

    goal = reached(2000) * (1 + _GAP)
    count = _fewest_iterations(lambda n: reached(n) <= goal)
    row, _ = measure(frame_of(size), 1, functools.partial(solve, iterations=count), image, through_host=True)
    row.traffic_bytes, row.details = 9 * image.nbytes * count, {"iterations": count}
    if "scikit-image" in peers:
        row.add_rival("scikit-image", ["skimage"], functools.partial(_chambolle_seconds, image, goal))
    if "PyTorch" in peers:
        seconds = functools.partial(torch_seconds, "tv_prox", jax.default_backend(), image, _WEIGHT, count)
        row.add_rival("PyTorch, same iteration", ["torch", "cv2"], seconds)
    return row


def stream(
    size: Size, frames: int, batch: int = 1, adaptive: bool = False, peers: Collection[str] = (), smooth: bool = False
) -> Row:
    scene, config = photon_scene(frames, size), dfs.Adaptive() if adaptive else PAPER

    def run(counts: jax.Array) -> tuple[jax.Array, ...]:
        sweeps: Callable[..., tuple[dfs.State, dfs.Estimates]] = dfs.smooth if smooth else dfs.run
        estimates = sweeps(dfs.init(size, config), counts, config)[1]
        return estimates.background, estimates.foreground, estimates.mask

    counts = np.stack([np.roll(scene.counts, i, axis=2) for i in range(batch)]) if batch > 1 else scene.counts
    unit = frame_of(size) + f", {batch} streams" * (batch > 1)
    row, program = measure(unit, frames * batch, jax.vmap(run) if batch > 1 else run, counts, through_host=True)
    row.traffic_bytes = (2 * 18 + 3) * scene.counts[0].nbytes
    if "scikit-image" not in peers:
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
