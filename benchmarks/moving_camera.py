"""Small objects in generated 1080p H.264 video, under several kinds of camera motion."""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy import ndimage

import jbgs
from jbgs.datasets.synthetic import landscape
from jbgs.io.encoding import VideoWriter

SIZE, WORLD, COUNT, FLIES = (1080, 1920), (1500, 4000), 60, 24
Y, X = np.mgrid[: SIZE[0], : SIZE[1]].astype(np.float32) - np.float32(SIZE)[:, None, None] / 2
Places = tuple[Float[np.ndarray, "height width"], Float[np.ndarray, "height width"]]
"""The row and column of the world that each pixel shows, from its centre."""


def tremor(frame: float | np.ndarray, phase: float) -> np.ndarray:
    """From −1 to 1."""
    return np.asarray(0.6 * np.sin(0.31 * frame + phase) + 0.4 * np.sin(0.83 * frame + 3 * phase), np.float32)


def shake(frame: float) -> Places:
    return Y + 14 * tremor(frame, 1), X + 14 * tremor(frame, 2)


def handheld(frame: float) -> Places:
    """With roll, a lens that bends lines, and a rolling shutter."""
    bend, clock = 1 + 0.04 * (X**2 + Y**2) / 960**2, frame + 0.7 * Y[:, :1] / SIZE[0]
    roll = 0.015 * tremor(clock, 4)
    return bend * (Y + roll * X) + 25 * tremor(clock, 1), bend * (X - roll * Y) + 25 * tremor(clock, 2)


def parallax(frame: float) -> Places:
    """The camera sways sideways before a near hill, and a post on the right."""
    nearness = 1 + 0.8 * np.exp(-(((X + 300) / 400) ** 2) - ((Y - 400) / 400) ** 2) + 0.5 * (abs(X - 600) < 40)
    return Y + 6 * tremor(frame, 1) * nearness, X + 25 * tremor(frame, 2) * nearness


CAMERAS: dict[str, Callable[[float], Places]] = {
    "still": lambda frame: (Y, X),
    "shake": shake,
    "handheld": handheld,
    "blurred": handheld,
    "parallax": parallax,
    "pan": lambda frame: (Y + 3 * tremor(frame, 1), X + 11.3 * (frame - COUNT / 2)),
    "zoom": lambda frame: (Y * 1.005**-frame, X * 1.005**-frame),
}


def film(name: str, world: UInt8[np.ndarray, "rows columns 3"]) -> Iterator[tuple]:
    """Frames with motion blur, and masks of flies of 10×6 pixels and of someone who walks."""
    camera, rng = CAMERAS[name], np.random.default_rng(0)
    shutter = np.linspace(-0.25, 0.25, 7) if name == "blurred" else np.linspace(-0.08, 0.08, 3)
    homes, phases = rng.uniform((-400, -800), (400, 800), (FLIES, 2)), rng.uniform(0, 6, (FLIES, 2))

    def shot(picture: np.ndarray, frame: float, quality: int) -> np.ndarray:
        rows, columns = (np.float32(x + n // 2) for x, n in zip(camera(frame), WORLD, strict=True))
        return cv2.remap(picture, columns, rows, quality)

    for frame in range(COUNT):
        picture, labels = world.copy(), np.zeros(WORLD, np.uint8)
        for top, left in (homes + 90 * np.sin(phases + frame / np.array([5, 7])) + np.divide(WORLD, 2)).astype(int):
            fly = np.s_[top : top + 6, left : left + 10]
            picture[fly], labels[fly] = 25 if world[fly].mean() > 100 else 200, 1
        walker = np.s_[700:1000, 1400 + 20 * frame : 1510 + 20 * frame]
        picture[walker], labels[walker] = world[:300, :110] * [0.9, 0.2, 0.3] + 10, 2
        seen = np.mean([shot(picture, frame + x, cv2.INTER_CUBIC) for x in shutter.tolist()], axis=0, dtype=np.float32)
        seen += 2 * rng.standard_normal((*SIZE, 1), np.float32)
        yield seen.clip(0, 255).astype(np.uint8), shot(labels, frame, cv2.INTER_NEAREST)


def record(path: Path, frames: Iterator[tuple]) -> UInt8[np.ndarray, "frame height width"]:
    """Write the frames, and return their labels."""
    kept = []
    with contextlib.closing(VideoWriter(path, SIZE, 25)) as writer:
        for frame, labels in frames:
            writer.write(frame)
            kept.append(labels)
    return np.stack(kept)


def figures(masks: Bool[np.ndarray, "frame height width"], labels: UInt8[np.ndarray, "frame height width"]) -> str:
    flies, strays = [], 0
    for mask, label in zip(masks, labels, strict=True):
        (parts, count), (blobs, blob_count) = ndimage.label(label == 1), ndimage.label(mask)
        flies += list(np.bincount(parts[mask], minlength=count + 1)[1:] > 0)
        strays += blob_count - np.count_nonzero(np.unique(blobs[label > 0]))
    f_measure = 2 * np.sum(masks & (labels > 0)) / (masks.sum() + np.count_nonzero(labels))
    return f"{np.mean(flies):.1%} | {strays / len(masks):.2f} | {f_measure:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="a photograph as the scene, in place of a generated one")
    parser.add_argument("--cameras", nargs="+", choices=CAMERAS, default=list(CAMERAS))
    arguments = parser.parse_args()
    if arguments.picture:
        world = cv2.resize(iio.imread(arguments.picture, mode="RGB"), WORLD[::-1], interpolation=cv2.INTER_AREA)
    else:
        world = np.stack([20 + 140 * landscape(WORLD) + 70 * landscape(WORLD, i) for i in (1, 2, 3)], axis=-1)
    print("| Camera | Detail | Flies found | Stray marks a frame | F | Seconds |")
    for name in arguments.cameras:
        with tempfile.TemporaryDirectory() as folder:
            labels = record(video := Path(folder, "video.mp4"), film(name, world.astype(np.uint8)))
            for detail in (True, False):
                start = time.perf_counter()
                masks = jbgs.segment(video, jbgs.override(jbgs.FAST, {"survey.detail": detail})).masks
                seconds = time.perf_counter() - start
                print(f"| {name} | {detail} | {figures(masks, labels)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
