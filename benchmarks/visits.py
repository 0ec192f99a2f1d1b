"""The events that `jbgs segment --events` finds in a generated hour with twenty visits, changing light and rain."""

import argparse
import contextlib
import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jbgs import cli
from jbgs.datasets.synthetic import landscape
from jbgs.io.encoding import VideoWriter

SIZE, SECONDS, VISITS = (96, 128), 3600, 20
Y, X = np.mgrid[: SIZE[0], : SIZE[1]].astype(np.float32)
SHOWERS = (500, 1100), (2300, 3000)
"""In seconds."""
Image = Float[np.ndarray, "height width 3"]


class Visit(NamedTuple):
    """Someone crosses the picture, and may stand for a while in the middle."""

    start: float
    speed: float
    """In pixels a second; to the left if it is negative."""
    pause: float
    row: float
    scale: float
    colours: Float[np.ndarray, "part 3"]

    def parts(self, time: float) -> list[Bool[np.ndarray, "height width"]]:
        """Legs, body and head. There are none while the visitor is away."""
        half = (SIZE[1] / 2 + 8) / abs(self.speed)
        walked = time - self.start - min(max(time - self.start - half, 0), self.pause)
        if not 0 <= walked <= 2 * half:
            return []
        y, x = (Y - self.row) / self.scale, (X - SIZE[1] / 2 - (walked - half) * self.speed) / self.scale
        legs, body = ((y - 12) / 11) ** 4 + (x / 4.5) ** 4 < 1, ((y + 4) / 11) ** 4 + (x / 6.5) ** 4 < 1
        return [legs, body, (y + 18) ** 2 + x**2 < 16]


def draw_visits(rng: np.random.Generator) -> list[Visit]:
    return [
        Visit(
            start + rng.uniform(10, 100),
            rng.uniform(15, 40) * rng.choice([-1, 1]),
            rng.choice([0, rng.uniform(2, 45)]),
            rng.uniform(25, 70),
            rng.uniform(0.5, 1),
            rng.uniform(0, 1, (3, 3)) ** 2,
        )
        for start in np.arange(VISITS) * SECONDS / VISITS
    ]


def light(time: float) -> Image:
    """Dusk and passing clouds, a lamp in the last part, and a camera that changes its exposure in steps."""
    clouds = sum(np.sin(X / wave + Y / (70 - wave) + time / period) for wave, period in ((25, 7), (41, 17), (33, 29)))
    daylight = (1 - 0.6 * time / SECONDS) * (1 - 0.4 / (1 + np.exp(-2 * clouds)))
    lamp = 0.6 * np.exp(-((X - 30) ** 2 + (Y - 40) ** 2) / 50**2) * (time > 2700 and time % 400 < 200)
    return (np.expand_dims(daylight, -1) + lamp[..., None] * np.array([1, 0.8, 0.5])) * (1 + 0.2 * (time // 170 % 2))


def add_rain(image: Image, drops: int, rng: np.random.Generator) -> None:
    along = np.arange(8)
    rows, columns = (
        rng.integers(0, SIZE[0] - 8, (drops, 1)) + along,
        rng.integers(0, SIZE[1] - 3, (drops, 1)) + along // 3,
    )
    image[rows, columns] += rng.uniform(0.1, 0.5, (drops, 1, 1)) * (0.9 - image[rows, columns])


def hour(rate: float, rng: np.random.Generator) -> Iterator[tuple[UInt8[np.ndarray, "height width 3"], int | None]]:
    """Each frame, and the number of the visitor who can be seen in it."""
    ground = 0.2 + 0.5 * landscape(SIZE)[..., None] + 0.15 * np.dstack([landscape(SIZE, i) for i in (1, 2, 3)])
    visits, noise = draw_visits(rng), rng.normal(0, 2 / 255, (2000, SIZE[1], 3)).astype(np.float32)
    for time in (np.arange(SECONDS * rate) / rate).tolist():
        image, number = ground.astype(np.float32), int(time * VISITS / SECONDS)
        parts = visits[number].parts(time)
        for part, colour in zip(parts, visits[number].colours, strict=False):
            image[part] = colour
        image *= light(time)
        add_rain(image, 40 * any(start < time < end for start, end in SHOWERS), rng)
        image += noise[rng.integers(len(noise) - SIZE[0]) :][: SIZE[0]]
        yield np.rint(255 * image.clip(0, 1)).astype(np.uint8), number if np.any(parts) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options, such as --online, go to jbgs.")
    parser.add_argument("--rate", type=float, default=5, help="frames a second; default: %(default)s")
    parser.add_argument("--hour", type=int, default=0, metavar="SEED", help="which hour to generate")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the video and the results here")
    (arguments, options), seen = parser.parse_known_args(), dict[int, list[float]]()
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(VideoWriter(out / "hour.mp4", SIZE, arguments.rate)) as writer:
            for index, (frame, visitor) in enumerate(hour(arguments.rate, np.random.default_rng(arguments.hour))):
                writer.write(frame)
                if visitor is not None:
                    seen.setdefault(visitor, []).append(index / arguments.rate)
        if cli.main(
            ["segment", str(out / "hour.mp4"), "--out", str(out / "results"), "--events", "--no-masks", *options]
        ):
            raise SystemExit(1)
        with (out / "results/events.csv").open() as file:
            events = [(float(row["start_seconds"]), float(row["end_seconds"])) for row in csv.DictReader(file)]
    errors, matched = [], set()
    for times in seen.values():
        if found := [(start, end) for start, end in events if start <= times[-1] and end >= times[0]]:
            error, event = min((max(abs(start - times[0]), abs(end - times[-1])), start) for start, end in found)
            errors += [] if event in matched else [error]
            matched.add(event)
    print(f"{len(errors)} of {len(seen)} visits found, and {len(events) - len(errors)} other events.")
    print(
        f"Both ends are within half a second for {sum(x <= 0.5 for x in errors)}; the worst is {max(errors):.1f} s off."
    )


if __name__ == "__main__":
    main()
