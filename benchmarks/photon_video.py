"""DFS on labelled videos that are thinned to photons, beside a blurred frame less the median."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from photon_scenes import both_forms, print_head, print_row
from PIL import Image
from scipy.ndimage import gaussian_filter

from jbgs import metrics
from jbgs.cli.process import configure_jax
from jbgs.datasets.cdnet import find_videos
from jbgs.datasets.video import Footage
from jbgs.io.photons import intensity

SIZE, FRAMES, SETTLING = (160, 120), 500, 150
FIRST_FRAMES = {"highway": 700, "busStation": 200, "office": 450}
"""Any other video begins `SETTLING` frames before its first label."""
GAUSSIANS = (2, 1, 1), (4, 0.7, 0.7), (1.2, 0.6, 0.6)
"""In frames and pixels."""


def small(footage: Footage, first: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Grey frames and their labels."""
    start = max(min(footage.truth.frames) - SETTLING, 0) if first is None else first - 1
    frames, labels = [], []
    for place, frame in footage.clip.take(range(start, start + FRAMES)):
        frames.append(np.asarray(Image.fromarray(np.float32(intensity(frame))).resize(SIZE, Image.Resampling.BOX)))
        label = (
            footage.truth.read(place) if place in footage.truth.frames else np.full((1, 1), metrics.OUTSIDE, np.uint8)
        )
        rows, columns = (np.arange(new) * old // new for new, old in zip(SIZE[::-1], label.shape, strict=True))
        labels.append(label[rows][:, columns])
    return np.stack(frames), np.stack(labels)


def baseline(counts: np.ndarray) -> np.ndarray:
    """What is beyond four robust deviations from the median over time, after a blur that makes the noise even."""
    blurred = gaussian_filter(2 * np.sqrt(counts + 3 / 8), (1.5, 2, 2))
    difference = np.abs(blurred - np.median(blurred, axis=0))
    return difference > 4 * 1.4826 * np.median(difference)


def scores(frames: np.ndarray, labels: np.ndarray, light: float) -> list[float]:
    rates, late = (frames + 2) * np.float32(light / (frames.mean() + 2)), slice(min(SETTLING, len(frames) // 2), None)
    counts = np.random.default_rng(0).poisson(rates).astype(np.float32)

    def f_measure(masks: Any) -> float:
        by_frame = metrics.confusion(masks[late], labels[late])
        return metrics.scores(metrics.Counts(*(int(np.sum(x)) for x in by_frame)))["f_measure"]

    def psnr(scene: Any) -> float:
        return 10 * np.log10(rates.max() ** 2 / np.mean((scene - rates)[late] ** 2))

    forms = both_forms(counts)[::-1]
    masks, best = [*(x.mask for x in forms), baseline(counts)], max(psnr(gaussian_filter(counts, x)) for x in GAUSSIANS)
    return [*map(f_measure, masks), *(psnr(x.background + x.foreground) for x in forms), best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help="in CDnet's layout")
    parser.add_argument("--videos", nargs="+", default=list(FIRST_FRAMES), metavar="NAME", help="default: %(default)s")
    parser.add_argument("--photons", type=float, nargs="+", default=[1, 5, 25], help="a pixel, on average")
    arguments, rows = parser.parse_args(), []
    configure_jax()
    videos = {video.name: video for root in arguments.datasets for video in find_videos(root)}
    if missing := sorted({*arguments.videos} - {*videos}):
        parser.error(f"there is no video {missing[0]}; there are {', '.join(videos)}")

    def show(name: str, light: str, row: list[float]) -> None:
        print_row(name, light, *(f"{x:.3f}" for x in row[:3]), *(f"{x:.1f}" for x in row[3:]))

    print_head("Video", "Photons", "F", "Causal F", "Baseline's F", "PSNR", "Causal PSNR", "Gaussian's PSNR")
    for name in arguments.videos:
        frames, labels = small(videos[name].open(), FIRST_FRAMES.get(name))
        for light in arguments.photons:
            rows.append(scores(frames, labels, light))
            show(name, f"{light:g}", rows[-1])
    show("Mean", "", np.mean(rows, axis=0).tolist())


if __name__ == "__main__":
    main()
