"""DFS at its defaults on photographs, at random light levels and motions, with open borders."""

import argparse
import itertools

import jax
import numpy as np
from skimage import data, transform

from jbgs import dfs
from jbgs.datasets.synthetic import shifted
from jbgs.evaluation.poisson_study import best_moving_average, f_measure, rmse

PHOTOGRAPHS = "astronaut", "camera", "cat", "clock", "coffee", "coins", "grass", "immunohistochemistry", "text"
SETTLED = 150
Motion = tuple[float, float]


def footage(
    photograph: str,
    light: float,
    brightness: float | None,
    velocity: Motion = (1, 1),
    drift: Motion = (0, 0),
    size: tuple[int, int] = (72, 72),
    count: int = 220,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts, backgrounds and masks: `light` photons a pixel, and a passing box of `brightness` times that."""
    picture = getattr(data, photograph)() / 255
    picture = picture.reshape(*picture.shape[:2], -1).mean(-1)
    picture = transform.resize(picture, np.add(size, 24), anti_aliasing=True)
    picture = 0.4 + 2 * (picture - picture.min()) / np.ptp(picture)
    picture *= light / picture.mean()
    backgrounds = np.stack([shifted(picture, drift[0] * t, drift[1] * t)[12:-12, 12:-12] for t in range(count)])
    times = np.arange(count)[:, None]
    rows, columns = (
        np.abs(np.arange(n)[None] - (start + v * times) % (n + 28) + 12.5) < 12
        for n, start, v in zip(size, (50, 45), velocity, strict=True)
    )
    truth = rows[:, :, None] & columns[:, None] & (brightness is not None)
    counts = np.random.default_rng(0).poisson(np.where(truth, (brightness or 0) * light, backgrounds))
    return counts.astype(np.float32), backgrounds.astype(np.float32), truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng, run = np.random.default_rng(parser.parse_args().seed), jax.jit(dfs.run)
    print("| Photons | Photograph | Size | Bright: RMSE ratio | F | Dark: RMSE ratio | F |\n" + "| --- " * 7 + "|")
    lights, sizes = np.geomspace(0.2, 200, len(PHOTOGRAPHS)), itertools.cycle([(96, 128), (140, 110)])
    for light, name, size in zip(lights, rng.permutation(PHOTOGRAPHS), sizes, strict=False):
        cells = [f"{light:.3g}", name, f"{size[1]}×{size[0]}"]
        for brightness in (3.5, 0.1):
            velocity, drift = (dfs.compass(speed).velocities[rng.integers(1, 9)] for speed in (1, 0.02))
            counts, backgrounds, truth = footage(name, light, brightness, velocity, drift, size, 300)
            found = jax.device_get(run(dfs.init(size), counts)[1])
            error = rmse(found.background[SETTLED:], backgrounds[SETTLED:])
            ratio = error / best_moving_average(counts, backgrounds, SETTLED)[0]
            cells += [f"{ratio:.2f}", f"{f_measure(found.mask[SETTLED:], truth[SETTLED:]):.3f}"]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
