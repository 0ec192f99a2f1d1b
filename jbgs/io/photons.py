"""From detector units to photon counts.

Photon noise has a variance of gain · (value − offset), so a line through the noise of dim and bright places gives both.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jbgs.errors import InputError
from jbgs.io.pictures import Picture

TOLERANCE = 0.05
"""A gain is in doubt if two standard errors are more than this share of it."""
_MOST_COUNTS = 1e9
_SAMPLE, _RUN, _MOST_SITES = 1_200_000, 20, 5000
"""The sites of all sampled frames together, the consecutive frames of a run, and the sites of one frame."""
_FEWEST_DIFFERENCES, _GROUPS = 500, 24
_JUMP, _WANDER = 5.0, 2.5
"""Multiples of its variance that noise passes in 0.05% of its changes and in 0.7% of its wanderings."""
_HEADROOM = 4.0
"""Deviations below saturation, within which the noise is cut short."""
_USELESS = 0.2
"""The standard error, as a share of the gain, from which there is no line to speak of."""
_SQUARE = (0, 0), (0, 2), (2, 2), (2, 0)
Sample = Float[np.ndarray, "frame 4 site"]
"""At each site, the corners of a square. They are two pixels apart, since neighbours often share noise."""


class Detector(NamedTuple):
    """value = gain · photons + offset."""

    gain: float = 1.0
    offset: float = 0.0
    doubt: str | None = None
    """Why the data cannot tell the gain, if they cannot."""


def intensity(frame: Picture) -> Float[np.ndarray, "height width"]:
    """A checked frame with its colours averaged."""
    return frame.mean(axis=2, dtype=np.float64)


def sampled_positions(count: int, size: tuple[int, int]) -> list[int]:
    """The frames of a recording, from 0, that `estimate_detector` wants: runs of them from all over it."""
    runs = min(max(count // _RUN, 1), _SAMPLE // _RUN // min(max(math.prod(size), 1000), _MOST_SITES))
    starts = np.linspace(0, max(count - _RUN, 0), runs).astype(int)
    return [start + i for start in starts.tolist() for i in range(min(_RUN, count))]


def _sample(frames: Iterable[Float[np.ndarray, "height width"]]) -> Sample:
    """With NaN for what shows no photon noise: blank frames, borders, dead pixels and filling."""

    def sites(frame: np.ndarray) -> list[np.ndarray]:
        stride = math.ceil(math.sqrt(frame.size / _MOST_SITES))
        return [frame[i:, j:][: len(frame) - 2 : stride, : frame.shape[1] - 2 : stride].flatten() for i, j in _SQUARE]

    sample = np.array([sites(frame) for frame in frames if min(frame.shape) > 2], ndmin=3)
    sample[~(np.abs(sample) < 1e100)] = np.nan
    if sample.size:
        sample[np.fmin.reduce(sample, axis=(1, 2)) == np.fmax.reduce(sample, axis=(1, 2))] = np.nan
        sample[:, np.fmin.reduce(sample) == np.fmax.reduce(sample)] = np.nan
    # Software that aligns frames fills their margins with zeros, far below all that the detector gave.
    rest, zeros = sample[sample > 0], sample == 0
    if zeros.any() and len(rest) > zeros.sum() and rest.min() > 2 * (np.quantile(rest, 0.1) - rest.min()) > 0:
        sample[zeros] = np.nan
    return sample


class _Differences(NamedTuple):
    """One for each site and pair of consecutive frames, from the dimmest places to the brightest."""

    level: np.ndarray
    square: np.ndarray
    """Of a difference over time, down and across, which leaves little of what moves or flashes."""
    change: np.ndarray
    """The mean square of the four pixels' own differences."""
    wander: np.ndarray
    """Four times the variance of the level, over ten frames. For noise alone, all three are its variance on average."""


def _differences(sample: Sample, top: float) -> _Differences:
    length = min(_RUN, len(sample)) // 2
    halves = sample[: len(sample) // (2 * length) * 2 * length].reshape(-1, 2, length, *sample.shape[1:])
    halves = np.where(halves >= top, np.nan, halves)
    steps, levels = np.diff(halves, axis=2), halves.mean(axis=3)
    squares = np.tensordot(steps, [1, -1, 1, -1], (3, 0)) ** 2 / 8
    # The other half of the run ranks a place, so that noise does not pass for a difference in brightness.
    ranks = (levels.mean(axis=2, keepdims=True)[:, ::-1] + 0 * (squares + levels.mean(axis=2, keepdims=True))).ravel()
    order = np.argsort(ranks, kind="stable")[: np.isfinite(ranks).sum()]
    wander = np.broadcast_to(4 * levels.var(axis=2, ddof=1, keepdims=True), squares.shape)
    columns = (levels[:, :, 1:] + levels[:, :, :-1]) / 2, squares, (steps**2).mean(axis=3) / 2, wander
    return _Differences(*(x.ravel()[order] for x in columns))


def _groups(differences: _Differences, photon: float) -> Float[np.ndarray, "4 group"]:
    """For groups of like brightness: mean level, square and change, and the count. What objects do is left out."""
    count, rows = min(max(len(differences.level) // _FEWEST_DIFFERENCES, 1), _GROUPS), []
    for level, square, change, wander in zip(*(np.array_split(x, count) for x in differences), strict=True):
        variance, calmest = np.median(change), wander <= np.quantile(wander, 0.1)
        for _ in range(3):
            calm = (change <= _JUMP * variance + 2 * photon**2) & (wander <= _WANDER * variance + photon**2 / 4)
            calm = calm if calm.sum() >= calmest.sum() else calmest
            variance = square[calm].mean()
        rows.append([level[calm].mean(), square[calm].mean(), change[calm].mean(), calm.sum()])
    return np.array(rows).T


def _line(level: np.ndarray, variance: np.ndarray, count: np.ndarray) -> tuple[float, float, float]:
    """Gain, offset, and the gain's standard error as a share of it. Groups far from the line count for little."""
    if len(level) < 4 or not np.ptp(level):
        return 1.0, 0.0, math.inf
    # A variance from n values is sure to √(2/n), and these overlap about threefold.
    error = (variance + variance.mean() / 20) * np.sqrt(2 * 3 / count)
    x, weights = level - level.mean(), 1 / error
    for _ in range(8):
        (gain, middle), covariance = np.polyfit(x, variance, 1, w=weights, cov="unscaled")
        misfit = (variance - gain * x - middle) / error
        scatter = max(1.5 * float(np.median(np.abs(misfit))), 1)
        weights = 1 / error / np.sqrt(1 + (misfit / scatter / 2) ** 2)
    if gain <= 0:
        return 1.0, 0.0, math.inf
    offset = min(level.mean() - middle / gain, level.min())
    return float(gain), float(offset), scatter * math.sqrt(covariance[0, 0]) / float(gain)


def _transfer(sample: Sample, values: np.ndarray) -> Float[np.ndarray, "4 group"] | None:
    """`_groups` of the sample, without those that saturation has touched."""
    if len(sample) < 4 or not len(values):
        return None
    # A detector that counts at most one photon has its greatest value everywhere.
    top = values.max() if np.any((values > values.min()) & (values < values.max())) else math.inf
    if len((differences := _differences(sample, top)).level) < _FEWEST_DIFFERENCES or not differences.square.any():
        return None
    # In dim light a lone photon is a jump too, so each line says how large one is for the next.
    groups = _groups(differences, math.inf)
    for _ in range(3):
        gain, _, error = _line(*groups[[0, 1, 3]])
        rough = np.median(groups[1]) / max(np.median(groups[0]) - values.min(), 1e-12)
        groups = _groups(differences, gain if error < _USELESS else float(rough))
    is_clear = groups[0] + _HEADROOM * np.sqrt(groups[1]) < top
    return groups[:, is_clear] if is_clear.any() else groups


def estimate_detector(
    frames: Iterable[Float[np.ndarray, "height width"]], gain: float | None = None, offset: float | None = None
) -> Detector:
    """Find what is not given, from the frames at `sampled_positions`. Plain counts stay as they are."""
    sample = _sample(frames)
    values = sample[np.isfinite(sample)]
    if offset is not None and len(values) and offset > values.mean() + values.std():
        raise InputError(f"The offset of {offset:g} is above most of the data, whose mean is {values.mean():.4g}")
    if gain is not None and offset is not None:
        return Detector(gain, offset)
    if (groups := _transfer(sample, values)) is None:
        return Detector(gain or 1.0, offset or 0.0, "too few pixels show noise")
    level, variance, change, count = groups
    if gain is not None:
        return Detector(gain, float(np.median(level - variance / gain)))

    slope, intercept, error = _line(level, variance, count)
    # What moves adds less to the variance than to the change, which therefore bounds the harm.
    unrest = max(float(change.sum() / variance.sum()) - 1, 0)
    ratio = float(np.median(variance / np.maximum(level - (offset or 0), 1e-12)))
    slack = TOLERANCE + 2 * unrest
    fits_counts = -2 * TOLERANCE < ratio - 1 < TOLERANCE + slack and abs(slope - 1) <= slack + 3 * error
    if fits_counts and np.array_equal(values - (offset or 0), (values - (offset or 0)).round()):
        return Detector(1.0, offset or 0.0)
    if error < _USELESS:
        margin = math.hypot(2 * error, unrest / 2)
        doubt = f"the noise gives it only to about {margin:.0%}" if margin > TOLERANCE else None
        return Detector(slope, intercept if offset is None else offset, doubt)
    # Noise that does not grow with the light is matched on average; noiseless frames count as very bright.
    offset = min(0.0, float(values.min())) if offset is None else offset
    signal = max(float(level.mean()) - offset, 1e-12)
    doubt = "the noise is about the same in all places"
    return Detector(max(float(variance.mean()) / signal, signal / 1000), offset, doubt)


def to_counts(values: Float[np.ndarray, "height width"], detector: Detector, where: str) -> np.ndarray:
    """Counts as float32. Read noise may dip a little below the offset; a count cannot."""
    if not np.isfinite(values).all():
        raise InputError(f"{where}: holds NaN or infinity")
    counts = (values - detector.offset) / detector.gain
    if values.min() < 0 and counts.min() < (0 if detector[:2] == (1, 0) else -10):
        raise InputError(f"{where}: holds {values.min():g}, a negative count; give --offset if that is no error")
    if counts.max() > _MOST_COUNTS:
        raise InputError(f"{where}: holds {values.max():g}, past the limit of {_MOST_COUNTS:g} counts")
    return np.maximum(counts, 0).astype(np.float32)
