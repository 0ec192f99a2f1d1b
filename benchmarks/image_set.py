"""Shows that the 64×64 network learns to segment generated images that each have another background."""

import argparse
import time

import numpy as np

import jbgs
from jbgs.pipeline.poisson_study import f_measure


def generate(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A wall and a floor of random colours, and two discs."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:64, :64]
    wall, floor = rng.uniform(0.2, 0.8, (2, count, 1, 1, 3))
    images, masks = np.where((y < 36)[None, ..., None], wall, floor), np.zeros((count, 64, 64), bool)
    for image, mask in zip(images, masks, strict=True):
        for row, column in rng.uniform(8, 56, (2, 2)):
            disc = np.hypot(y - row, x - column) < 7
            image[disc] = (image[int(row), int(column)] + 0.5) % 1
            mask |= disc
    return np.rint(255 * images).astype(np.uint8), masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4)
    arguments = parser.parse_args()
    changes = {"training.batch_size": arguments.batch, "training.learning_rate": 3e-4, "decision.cleanup": 0.0}
    recipe, start = jbgs.override(jbgs.with_steps(jbgs.IMAGE_SET, arguments.steps), changes), time.perf_counter()
    model = jbgs.fit(generate(arguments.steps * arguments.batch, 0)[0], recipe)
    images, truth = generate(64, 1)
    difference = np.abs(images - np.median(images, axis=0)).sum(axis=-1)
    baseline = max(f_measure(difference > threshold, truth) for threshold in range(50, 500, 10))
    print(f"F on unseen images: {f_measure(jbgs.segment(images, model).masks, truth):.3f}")
    print(f"The median image at its best threshold: {baseline:.3f}; {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
