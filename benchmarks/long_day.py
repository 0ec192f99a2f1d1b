"""F, time and memory of `jbgs segment` on a generated day full of changes, beside a short steady clip of its scene."""

import argparse
import contextlib
import functools
import tempfile
from collections.abc import Iterator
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
    """A long strip of cloud, and noise in grey levels to cut from."""
    rng = np.random.default_rng(0)
    waves = (np.sin(np.arange(4000) / rng.uniform(15, 70) + Y[:, :1] / rng.uniform(20, 60) + k) for k in range(5))
    cloud = np.dstack([1 - 0.45 / (1 + np.exp(-2 * sum(waves)))] * 3)
    return cloud.astype(np.float32), rng.normal(0, 2, (4000, SIZE[1], 3)).astype(np.float32)


@functools.lru_cache(maxsize=8)
def _walker(who: int, lap: int) -> tuple[float, np.ndarray]:
    """The row that someone walks along, and the colours of their legs, body and head."""
    rng = np.random.default_rng([who, lap])
    y, (coat, trousers) = rng.uniform(25, 95), rng.uniform(0, 1, (2, 3)) ** 2
    return y, np.array([0.6 * trousers, coat, (0.3, 0.2, 0.15)])


def people(index: int) -> Iterator[tuple[tuple[slice, slice], Bool[np.ndarray, "rows columns"], np.ndarray]]:
    """The window, mask and colour of each part. One of the two stands for a minute in every four."""
    for who, clock in enumerate((index, index - min(max(index % 6000 - 3000, 0), 1500))):
        lap, across = divmod(clock * (0.9 + 0.4 * who) + 70 * who, 220)
        (y, colours), x = _walker(who, int(lap)), across - 30
        window = np.s_[int(y) - 23 : int(y) + 25, max(int(x) - 8, 0) : max(int(x) + 9, 0)]
        rows, columns = Y[window[0], :1] - y, X[:1, window[1]] - x
        yield window, ((rows - 12) / 11) ** 4 + (columns / 4.5) ** 4 < 1, colours[0]
        yield window, ((rows + 4) / 11) ** 4 + (columns / 6.5) ** 4 < 1, colours[1]
        yield window, (rows + 18) ** 2 + columns**2 < 16, colours[2]


@functools.cache
def _lamp(column: float, reach: float, ambient: float, colour: tuple[float, ...]) -> Image:
    glow = np.exp(-((X - column) ** 2 + (Y - 60) ** 2) / reach**2)
    return ambient + glow[..., None] * np.array(colour, np.float32)


def _lit(image: Image, index: int, time: float) -> Image:
    match period(time):
        case "dawn":
            light = (0.35 + 6.5 * time) * (1 + (1 - 10 * time) * np.array([0.15, 0, -0.1], np.float32))
            return image * np.tile(light, (SIZE[1], 1))
        case "clouds":
            return image * _constants()[0][:, index // 6 % 3800 :][:, : SIZE[1]]
        case "sun patch":
            is_lit = (np.abs(X - 0.4 * Y - 700 * (time - 0.28)) < 18) & (Y > 25)
            return image * np.dstack([0.75 + np.float32(0.5) * is_lit] * 3)
        case "dusk":
            return image * (1 - 8.5 * (time - 0.52))
        case "lamp":
            return image * (_lamp(30, 60, 0.3, (1, 0.8, 0.5)) if index // 900 % 2 else 0.3)
        case "infrared":
            return image @ np.array([[0.7] * 3, [0.7] * 3, [-0.4] * 3], np.float32) * _lamp(80, 70, 0.35, (0.8,) * 3)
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
    for window, mask, colour in people(index):
        image[window][mask] = colour
    levels = 255 * _lit(image, index, time) + _constants()[1][index * 977 % 3800 :][: SIZE[0]]
    return np.rint(levels.clip(0, 255)).astype(np.uint8)


def truth(index: int, time: float) -> Bool[np.ndarray, "height width"]:
    marked = np.zeros(SIZE, bool)
    for window, mask, _ in people(index):
        marked[window] |= mask
    return marked & (period(time) not in ("no signal", "frozen"))


def write(video: Path, times: Float[np.ndarray, " frame"]) -> None:
    with contextlib.closing(VideoWriter(video, SIZE, RATE)) as writer:
        for index, time in enumerate(times.tolist()):
            if period(time) != "frozen":
                latest = frame(index, time)
            writer.write(latest)


def measure(name: str, times: Float[np.ndarray, " frame"], folder: Path) -> None:
    video, out = folder / f"{name}.mp4", folder / name
    write(video, times)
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
