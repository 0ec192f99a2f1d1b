"""DFS at its defaults on generated scenes, and the estimate of the gain on generated detectors."""

import argparse
import itertools
from collections.abc import Iterator

import jax
import numpy as np
from skimage import data, transform

from jbgs import dfs
from jbgs.cli.process import configure_jax
from jbgs.datasets.synthetic import photon_scene, shifted
from jbgs.dfs.adaptive import sweep
from jbgs.dfs.stream import DEFAULT, step_with_notes
from jbgs.evaluation.poisson_study import best_moving_average, f_measure, rmse
from jbgs.io.photons import Detector, estimate_detector, sampled_positions
from jbgs.ops.fusion import quick_compilation

PHOTOGRAPHS = "astronaut", "camera", "cat", "clock", "coffee", "coins", "grass", "immunohistochemistry", "text"
SETTLED, SIZE = 150, (96, 128)
Motion = tuple[float, float]
Footage = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Counts, backgrounds and masks."""
_step = jax.jit(step_with_notes, compiler_options=quick_compilation())


def both_forms(counts: np.ndarray, config: dfs.Adaptive = DEFAULT) -> list[dfs.Estimates]:
    """What `dfs.run` and `dfs.smooth` find, from one program for both and for any number of frames."""
    state = jax.tree.map(np.float32, sweep.init((counts.shape[1], counts.shape[2]), config))
    notes, forms = [np.zeros((sweep.NOTES, *counts.shape[1:]), np.float32)] * len(counts), []
    for direction in (1, -1):
        found = []
        for t in range(len(counts))[::direction]:
            state, estimates, notes[t] = _step(state, counts[t].astype(np.float32), notes[t], config)
            found.append(estimates)
        forms.append(dfs.Estimates(*map(np.stack, zip(*found[::direction], strict=True))))  # type: ignore[arg-type]
        state = jax.jit(sweep.turned)(state)
    return forms


def footage(
    photograph: str,
    light: float,
    brightness: float | None,
    velocity: Motion = (1, 1),
    drift: Motion = (0, 0),
    size: tuple[int, int] = (72, 72),
    count: int = 220,
) -> Footage:
    """`light` photons a pixel, and a passing box of `brightness` times that."""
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


def _indices(frames: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.indices(frames.shape, sparse=True))


def _with(backgrounds: np.ndarray, truth: np.ndarray, rates: np.ndarray | float) -> Footage:
    return np.random.default_rng(0).poisson(np.where(truth, rates, backgrounds)).astype(np.float32), backgrounds, truth


def flashing(light: float, size: tuple[int, int], lit: int = 8, period: int = 30) -> Footage:
    """A disc that adds 3 times the mean light, in the first `lit` frames of each `period`."""
    backgrounds = footage("cat", light, None, size=size)[1]
    t, y, x = _indices(backgrounds)
    return _with(backgrounds, (t % period < lit) & (np.hypot(y - 30, x - 40) < 6), backgrounds + 3 * light)


def stopping(light: float, size: tuple[int, int]) -> Footage:
    """A dark box that enters at frame 50, and stands from frame 70 to the end, 150 frames later."""
    backgrounds = footage("cat", light, None, size=size)[1]
    t, y, x = _indices(backgrounds)
    return _with(backgrounds, (abs(y - 36) < 12) & (abs(x + 10 - 2 * np.minimum(t - 50, 20)) < 10), 0.3 * light)


def shaking(light: float, size: tuple[int, int]) -> Footage:
    """An empty scene, from a camera that is up to 4 pixels off along each axis, anew in each frame."""
    _, (picture,), _ = footage("coffee", light, None, size=(size[0] + 16, size[1] + 16), count=1)
    offsets = np.random.default_rng(1).uniform(-4, 4, (150, 2))
    backgrounds = np.stack([shifted(picture, *offset)[8:-8, 8:-8] for offset in offsets]).clip(0)
    return _with(backgrounds, np.zeros(backgrounds.shape, bool), 0)


def faulty_cameras(light: float, gain: float, offset: float, read_noise: float) -> Iterator[tuple[str, np.ndarray]]:
    """One recording in detector units: as it is, and with each of several faults."""
    rng, rates = np.random.default_rng(0), photon_scene(300, (48, 64)).rates
    rates *= light / rates.mean()
    dark = offset + rng.normal(0, read_noise, rates.shape)
    frames = (dark + gain * rng.poisson(rates)).round()
    t, y, x = _indices(frames)
    yield "Plain", frames
    yield "Black border", np.where((x < 6) | (y < 4 * (t % 3)), 0, frames)
    yield "Saturated strip", np.where(x < 8, 65535, frames)
    yield "3% saturated", np.minimum(frames, np.quantile(frames, 0.97).round())
    yield "Dark lead-in", np.where(t < 210, dark.round(), frames)
    yield "Blank lead-in", np.where(t < 100, 0, frames)


def detector_of(frames: np.ndarray, gain: float | None = None, offset: float | None = None) -> Detector:
    positions = sampled_positions(len(frames), (frames.shape[1], frames.shape[2]))
    return estimate_detector(frames[positions].astype(float), gain, offset)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def _boxes(seed: int) -> None:
    rng, sizes = np.random.default_rng(seed), itertools.cycle([SIZE, (140, 110)])
    print_head("Photons", "Photograph", "Size", "Bright: RMSE ratio", "F", "Dark: RMSE ratio", "F")
    for light, name, size in zip(np.geomspace(0.2, 200, 9), rng.permutation(PHOTOGRAPHS), sizes, strict=False):
        cells = [f"{light:.3g}", name, f"{size[1]}×{size[0]}"]
        for brightness in (3.5, 0.1):
            velocity, drift = (dfs.compass(speed).velocities[rng.integers(1, 9)] for speed in (1, 0.02))
            counts, backgrounds, truth = footage(name, light, brightness, velocity, drift, size, 300)
            forms, best = both_forms(counts)[::-1], best_moving_average(counts, backgrounds, SETTLED)[0]
            cells.append(
                "{:.2f} ({:.2f})".format(*(rmse(x.background[SETTLED:], backgrounds[SETTLED:]) / best for x in forms))
            )
            cells.append("{:.3f} ({:.3f})".format(*(f_measure(x.mask[SETTLED:], truth[SETTLED:]) for x in forms)))
        print_row(*cells)


def _cases() -> None:
    lights = 1, 5, 25
    print_head("Scene", "Score", *(f"{light} photon{'s' * (light > 1)}" for light in lights))
    for speed, name in ((0.1, "camera"), (0.5, "coffee"), (2, "astronaut")):
        pans = (footage(name, light, None, drift=(0.6 * speed, 0.8 * speed), size=SIZE, count=150) for light in lights)
        _case(f"Empty, panning at {speed} pixels a frame", pans)
    _case("Empty, shaking by up to 4 pixels", (shaking(light, SIZE) for light in lights))
    _case("A disc that flashes", (flashing(light, SIZE) for light in lights))
    _case("A box at 4 pixels a frame", (footage("cat", light, 3.5, (0, 4), size=SIZE) for light in lights))
    _case("A dark box that stops for 150 frames", (stopping(light, SIZE) for light in lights))


def _case(name: str, scenes: Iterator[Footage]) -> None:
    cells = []
    for counts, _, truth in scenes:
        masks = [x.mask for x in both_forms(counts)[::-1]]
        scores = [f"{f_measure(x, truth):.3f}" if truth.any() else f"{x.mean():.2%}" for x in masks]
        cells.append("{} ({})".format(*scores))
    print_row(name, "F" if truth.any() else "Marked", *cells)


def _detectors() -> None:
    for i, (light, *camera) in enumerate([(2, 40, 500, 20), (8, 2.2, 100, 2), (30, 0.5, 100, 1), (200, 4, 0, 3)]):
        found = {name: detector_of(frames) for name, frames in faulty_cameras(light, *camera)}
        if not i:
            print_head("Photons", "Gain", "Read noise", *found)
        errors = (f"{x.gain / camera[0] - 1:+.1%}{' (in doubt)' * bool(x.doubt)}" for x in found.values())
        print_row(f"{light:g}", f"{camera[0]:g}", f"{camera[2]:g}", *errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the boxes' photographs and motions")
    parser.add_argument("--only", choices=["boxes", "cases", "detectors"], help="print this table alone")
    arguments = parser.parse_args()
    configure_jax()
    for name, table in {"boxes": lambda: _boxes(arguments.seed), "cases": _cases, "detectors": _detectors}.items():
        if arguments.only in (None, name):
            table()


if __name__ == "__main__":
    main()
