"""Small scenes and files. Tests share sizes, since each new size costs a compilation."""

import functools

import imageio.v3 as iio
import numpy as np

import jbgs
from jbgs.datasets.synthetic import landscape, street

SIZE, COUNT = (48, 64), 40
ROWS, COLUMNS = np.mgrid[: SIZE[0], : SIZE[1]]
WALK = [(4 + 9 * (i % 3), 7 * i % 50) for i in range(COUNT)]
LATE = np.arange(COUNT) >= 22
TINY = (12, 15)
"""The paper's network has two blocks at this size."""


@functools.cache
def scene(count=COUNT, size=SIZE):
    return tuple(map(np.stack, zip(*street(count, size), strict=True)))


@functools.cache
def fast_model():
    return jbgs.fit(scene()[0])


def backdrop(size=SIZE, seed=3):
    return np.stack([40 + 170 * landscape(size, seed + channel) for channel in range(3)], axis=-1)


def staged(places, side=(20, 14), colour=(235, 40, 30)):
    """A backdrop with a box at each frame's place, or without one where that is None."""
    frames, truth = np.repeat(backdrop()[None], len(places), axis=0), np.zeros((len(places), *SIZE), bool)
    for mask, place in zip(truth, places, strict=True):
        if place:
            mask[place[0] : place[0] + side[0], place[1] : place[1] + side[1]] = True
    frames[truth] = colour
    return frames, truth


def lamp(frames):
    """Dusk, with a warm lamp on the left."""
    return frames * (0.25 + np.exp(-((COLUMNS / 25) ** 2))[..., None] * [1.0, 0.8, 0.5])


def with_noise(frames, deviation=1.5, seed=0):
    return (frames + np.random.default_rng(seed).normal(0, deviation, np.shape(frames))).clip(0, 255).astype(np.uint8)


def f_measure(masks, truth):
    return 2 * np.sum(masks & truth) / (np.sum(masks) + np.sum(truth))


def write_images(folder, images, pattern="in{:06d}.png", first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images, first):
        iio.imwrite(folder / pattern.format(number), image)
    return folder


def read_masks(folder):
    return np.stack([iio.imread(path) for path in sorted(folder.glob("bin*.png"))])


def write_cdnet_video(folder, count=8, size=TINY, seed=0):
    frames, masks = map(np.stack, zip(*street(count, size, seed), strict=True))
    write_images(folder / "input", frames)
    write_images(folder / "groundtruth", masks * np.uint8(255), "gt{:06d}.png")
    (folder / "temporalROI.txt").write_text(f"2 {count}")
    return folder


def snapshot(folder):
    """Each visible file's content."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".jbgs" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
