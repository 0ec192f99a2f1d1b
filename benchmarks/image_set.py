"""Shows that the 64×64 network learns to segment generated images that each have another background."""

import argparse
import time

import numpy as np

import jbgs
from jbgs.evaluation.poisson_study import f_measure


def generate(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A room in a random hue, and two discs in the opposite of the colour behind them."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:64, :64]
    hues = rng.uniform(0, 2 * np.pi, (count, 1, 1)) + np.where(y < 36, 0, 2)[None]
    rows, columns = rng.uniform(8, 56, (2, count, 2, 1, 1))
    masks = (np.hypot(y - rows, x - columns) < 7).any(axis=1)
    images = 0.5 + 0.45 * np.cos((hues + np.pi * masks)[..., None] + np.arange(3) * 2 * np.pi / 3)
    return np.rint(255 * images).astype(np.uint8), masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch", type=int, default=4)
    arguments = parser.parse_args()
    changes = {"training.batch_size": arguments.batch, "training.learning_rate": 1e-4, "decision.cleanup": 0.0}
    recipe, start = jbgs.override(jbgs.with_steps(jbgs.IMAGE_SET, arguments.steps), changes), time.perf_counter()
    model = jbgs.fit(generate(arguments.steps * arguments.batch, 0)[0], recipe)
    images, truth = generate(64, 1)
    difference = np.abs(images - np.median(images, axis=0)).sum(axis=-1)
    baseline = max(f_measure(difference > threshold, truth) for threshold in range(50, 500, 10))
    print(f"F on unseen images: {f_measure(jbgs.segment(images, model).masks, truth):.3f}")
    print(f"The median image at its best threshold: {baseline:.3f}; {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
