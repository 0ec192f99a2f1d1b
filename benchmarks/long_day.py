"""F, time and memory of `jbgs segment` on a generated day full of changes, beside a short steady clip of its scene."""

import argparse
import contextlib
import functools
import tempfile
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jbgs.bench.command_rows import run_python
from jbgs.datasets.synthetic import landscape
from jbgs.io.encoding import VideoWriter
from jbgs.io.images import read_image

SIZE, RATE, SHORT = (120, 160), 25, 1000
Y, X = np.mgrid[: SIZE[0], : SIZE[1]].astype(np.float32)
PERIODS = {
    "dawn": 0.1, "clouds": 0.24, "frozen": 0.25, "sun patch": 0.45, "steady": 0.52, "dusk": 0.6, "no signal": 0.61,
    "lamp": 0.72, "infrared": 0.86, "other camera": 0.93, "morning": 1.0,
}  # fmt: skip
"""Each with the share of the day at which it ends. A car leaves at 0.3, and a chair is moved at 0.48."""
Image = Float[np.ndarray, "height width 3"]


def period(time: float) -> str:
    return next(name for name, end in PERIODS.items() if time < end)


@functools.cache
def _ground(seed: int) -> Image:
    tints = np.dstack([landscape(SIZE, seed + i) for i in (1, 2, 3)])
    return (0.2 + 0.5 * landscape(SIZE, seed)[..., None] + 0.15 * tints).astype(np.float32)


@functools.cache
def _constants() -> tuple[np.ndarray, np.ndarray]:
    """A long strip of cloud, and noise to cut from."""
    rng = np.random.default_rng(0)
    waves = (np.sin(np.arange(4000) / rng.uniform(15, 70) + Y[:, :1] / rng.uniform(20, 60) + k) for k in range(5))
    return 1 - 0.45 / (1 + np.exp(-2 * sum(waves))), rng.normal(0, 2 / 255, (4000, SIZE[1], 3)).astype(np.float32)


def people(index: int) -> list[tuple[Bool[np.ndarray, "height width"], np.ndarray]]:
    """The masks and colours of heads, bodies and legs. One of the two stands for a minute in every four."""
    parts = []
    for who, clock in enumerate((index, index - min(max(index % 6000 - 3000, 0), 1500))):
        lap, across = divmod(clock * (0.9 + 0.4 * who) + 70 * who, 220)
        rng = np.random.default_rng([who, int(lap)])
        y, x, (coat, trousers) = rng.uniform(25, 95), across - 30, rng.uniform(0, 1, (2, 3)) ** 2
        parts += [
            (((Y - y - 12) / 11) ** 4 + ((X - x) / 4.5) ** 4 < 1, 0.6 * trousers),
            (((Y - y + 4) / 11) ** 4 + ((X - x) / 6.5) ** 4 < 1, coat),
            ((Y - y + 18) ** 2 + (X - x) ** 2 < 16, np.array([0.3, 0.2, 0.15])),
        ]
    return parts


def _lit(image: Image, index: int, time: float) -> Image:
    def glow(column: float, reach: float) -> np.ndarray:
        return np.exp(-((X - column) ** 2 + (Y - 60) ** 2) / reach**2)[..., None]

    match period(time):
        case "dawn":
            return image * (0.35 + 6.5 * time) * (1 + (1 - 10 * time) * np.array([0.15, 0, -0.1]))
        case "clouds":
            return image * _constants()[0][:, index // 6 % 3800 :][:, : SIZE[1], None]
        case "sun patch":
            return image * (0.75 + 0.5 * ((np.abs(X - 0.4 * Y - 700 * (time - 0.28)) < 18) & (Y > 25)))[..., None]
        case "dusk":
            return image * (1 - 8.5 * (time - 0.52))
        case "lamp":
            return image * (0.3 + (index // 900 % 2) * glow(30, 60) * np.array([1, 0.8, 0.5]))
        case "infrared":
            return np.repeat(image @ np.array([[0.7], [0.7], [-0.4]]) * (0.35 + 0.8 * glow(80, 70)), 3, axis=2)
    return image


def frame(index: int, time: float) -> UInt8[np.ndarray, "height width 3"]:
    """Frame `index`, with the light and the furniture of this share of the day."""
    if period(time) == "no signal":
        return np.full((*SIZE, 3), (0, 0, 180), np.uint8)
    image = _ground(10 if period(time) == "other camera" else 0).copy()
    if period(time) != "other camera":
        if time < 0.3:
            image[8:24, 100:140], image[10:16, 108:130] = (0.6, 0.1, 0.1), 0.1
        image[98:114, np.s_[20:32] if time < 0.48 else np.s_[120:132]] = 0.1, 0.15, 0.5
    for mask, colour in people(index):
        image[mask] = colour
    image = _lit(image, index, time) + _constants()[1][index * 977 % 3800 :][: SIZE[0]]
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8)


def truth(index: int, time: float) -> Bool[np.ndarray, "height width"]:
    return np.any([mask for mask, _ in people(index)], axis=0) & (period(time) not in ("no signal", "frozen"))


def measure(name: str, times: Float[np.ndarray, " frame"], folder: Path) -> None:
    video, out = folder / f"{name}.mp4", folder / name
    with contextlib.closing(VideoWriter(video, SIZE, RATE)) as writer:
        for index, time in enumerate(times.tolist()):
            if period(time) != "frozen":
                latest = frame(index, time)
            writer.write(latest)
    seconds, peak = run_python("-m", "jbgs", "segment", video, "--out", out, "--no-backgrounds", cache=folder / "cache")
    counts = {key: np.zeros(2) for key in ("all", *PERIODS)}
    for index in range(0, len(times), max(len(times) // 5000, 1)):
        mask, wanted = read_image(out / f"masks/bin{index + 1:06d}.png").reshape(SIZE) > 0, truth(index, times[index])
        for key in ("all", period(times[index])):
            counts[key] += 2 * np.sum(mask & wanted), mask.sum() + wanted.sum()
    scores = ", ".join(f"{key} {hits / total:.3f}" for key, (hits, total) in counts.items() if total)
    print(f"{name}: {len(times)} frames in {seconds:.0f} s, with a peak of {peak / 1e9:.2f} GB. F: {scores}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000, help="default: %(default)s")
    count = parser.parse_args().frames
    with tempfile.TemporaryDirectory() as folder:
        measure("short", np.full(SHORT, 0.5), Path(folder))
        measure("day", np.arange(count) / count, Path(folder))


if __name__ == "__main__":
    main()
