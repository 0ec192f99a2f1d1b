"""From detector units to photon counts."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jbgs.errors import InputError
from jbgs.io.pictures import Picture

_MOST_COUNTS = 1e9
_FEWEST_DIFFERENCES = 1000


class Detector(NamedTuple):
    """value = gain · photons + offset."""

    gain: float = 1.0
    offset: float = 0.0


def intensity(frame: Picture) -> Float[np.ndarray, "height width"]:
    """A checked frame with its colours averaged."""
    return frame.mean(axis=2, dtype=np.float64)


def _responsive(sample: Float[np.ndarray, "frame pixel"]) -> Float[np.ndarray, "frame some"]:
    """Without the pixels that show no photon noise: borders, dead pixels, and those that are often saturated."""
    if not sample.size:
        return sample
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    varying = sample[:, np.ptp(sample, axis=0) > 0]
    if not varying.size:
        return sample
    # A detector that counts at most one photon has its greatest value everywhere.
    clipped = (varying == varying.max()).mean(axis=0) > 0.02
    return varying[:, ~clipped] if clipped.mean() < 0.5 else varying


def _mean_and_noise(sample: Float[np.ndarray, "frame pixel"]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's mean, and its variance from one frame to the next without the jumps that objects make."""
    squares = np.diff(sample, axis=0) ** 2 / 2
    variance, smallest = squares.mean(axis=0), squares[squares > 0].min(initial=np.inf)
    for _ in range(3):
        calm = squares <= np.maximum(14 * variance, 9 * smallest)[None]
        variance = (squares * calm).sum(axis=0) / np.maximum(calm.sum(axis=0), 1)
    return sample.mean(axis=0), variance


def _photon_transfer(mean: np.ndarray, variance: np.ndarray) -> Detector | None:
    """The line variance = gain · (mean − offset), if the pixels show one."""
    groups = np.array_split(np.argsort(mean), max(min(len(mean) // 50, 24), 1))
    x = np.array([mean[group].mean() for group in groups])
    # Capped, so that a few flickering pixels do not lift their group.
    y = np.array([np.minimum(variance[group], 2 * np.quantile(variance[group], 0.75)).mean() for group in groups])
    if len(groups) < 4 or not (np.ptp(x) and np.ptp(y)) or np.corrcoef(x, y)[0, 1] < 0.8:
        return None
    gain, intercept = np.polyfit(x, y, 1, w=1 / (y + 0.1 * y.mean()))
    return Detector(gain, min(-intercept / gain, np.quantile(mean, 0.01))) if gain > 0 else None


def estimate_detector(
    sample: Float[np.ndarray, "frame pixel"], gain: float | None = None, offset: float | None = None
) -> Detector:
    """Find what is not given, from the same pixels of consecutive frames. Plain counts stay as they are."""
    if gain is not None and offset is not None:
        return Detector(gain, offset)
    sample = _responsive(sample[sample.any(axis=1)])
    if sample[1:].size < _FEWEST_DIFFERENCES:
        return Detector(gain or 1.0, offset or 0.0)
    mean, variance = _mean_and_noise(sample)
    usual = mean <= np.quantile(mean, 0.99)
    mean, variance = mean[usual], variance[usual]
    if gain is None and offset is None:
        if np.array_equal(sample, sample.round()) and 0.7 * mean.mean() < variance.mean() < 1.4 * mean.mean():
            return Detector()
        if line := _photon_transfer(mean, variance):
            return Detector(*map(float, line))
    if gain is not None:
        return Detector(gain, float(mean.mean() - variance.mean() / gain))
    # Noise that does not grow with the light is matched on average; noiseless frames count as very bright.
    offset = min(0.0, float(sample.min())) if offset is None else offset
    signal = max(float(mean.mean()) - offset, 1e-12)
    return Detector(max(float(variance.mean()) / signal, signal / 1000), offset)


def to_counts(values: Float[np.ndarray, "height width"], detector: Detector, where: str) -> np.ndarray:
    """Counts as float32. Read noise may dip a little below the offset; a count cannot."""
    if not np.isfinite(values).all():
        raise InputError(f"{where}: holds NaN or infinity")
    counts = (values - detector.offset) / detector.gain
    if values.min() < 0 and counts.min() < (0 if detector == Detector() else -10):
        raise InputError(f"{where}: holds {values.min():g}, a negative count; give --offset if that is no error")
    if counts.max() > _MOST_COUNTS:
        raise InputError(f"{where}: holds {values.max():g}, past the limit of {_MOST_COUNTS:g} counts")
    return np.maximum(counts, 0).astype(np.float32)
