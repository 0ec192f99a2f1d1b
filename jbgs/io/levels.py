"""Bringing frames of any depth and any units to 8-bit RGB, with one scale for the whole clip."""

import math

import numpy as np
from jaxtyping import Float, UInt8

from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.pictures import Picture

Levels = tuple[float, float]
"""The stored values of black and of white."""
Sample = Float[np.ndarray, "_frame _pixel 2"]
"""The same pixels of some frames, each with its neighbour on the right. NaN stands for no data."""
BYTES: Levels = (0.0, 255.0)

_SAMPLE_FRAMES, _SAMPLE_PIXELS = 32, 8000
_FULL_SCALES = 1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0
_WIDENED_BYTES = 65535.0, 255.0 * 256, 16383.0, 255.0 * 64, 4095.0, 255.0 * 16, 1023.0, 255.0 * 4, 255.0
_TAIL = 0.001
"""The share of values at either end that may be hot or dead pixels."""
_HEADROOM = 0.15
"""The share of the scene's range that is added at either end, where objects beyond that range show."""
_NOISE_SPAN = 40
"""The scale spans at least this many deviations of the noise, so that a featureless scene is not all noise."""


def _sample(clip: Clip) -> Sample:
    (height, width), rows = clip.size, []
    # At random, since a grid could fall on a pattern of the sensor.
    size = 3 * height * width
    places = np.random.default_rng(0).choice(size, min(size, _SAMPLE_PIXELS), replace=False)
    y, x = np.divmod(places // 3, width)
    for frame in clip.sample(_SAMPLE_FRAMES):
        colour = places % frame.shape[2]
        rows.append(np.stack([frame[y, x, colour], frame[y, (x + 1) % width, colour]], axis=-1))
    sample = np.array(rows or [clip.first.reshape(-1, 1).repeat(2, axis=1)], np.float64)
    # No-data values near the largest float would overflow in a difference.
    return np.where(np.abs(sample) < 1e300, sample, np.nan)


def _values(sample: np.ndarray) -> Float[np.ndarray, " value"]:
    return sample[~np.isnan(sample)]


def _range(values: np.ndarray, tail: float) -> Levels:
    low, high = np.quantile(values, [tail, 1 - tail], method="nearest")
    return float(low), float(high)


def _without_fill(sample: Sample) -> Sample:
    """Drops values that fill many pixels and lie far from all others: no-data marks and dead or saturated areas."""
    values = inner = _values(sample)
    ends: list[float] = []
    # From the outside in, since one mark can hide another.
    for _ in range(3):
        ends += _range(inner, _TAIL)
        inner = inner[(inner > ends[-2]) & (inner < ends[-1])]
        low, high = _range(inner, 0.02) if len(inner) else (0, 0)
        if low == high:
            break
        far = [end for end in ends if max(low - end, end - high) > (high - low) / 3]
        fills = [end for end in far if np.mean(values == end) > _TAIL]
        sample = np.where(np.isin(sample, fills), np.nan, sample)
    return sample


def _without_blank_frames(sample: Sample) -> Sample:
    """Drops frames of one value, and the few whose level is far from that of the others, as behind a shutter."""
    frames = [frame for frame in sample if len(values := _values(frame)) and values.min() < values.max()]
    if not frames:
        return sample
    low, middle, high = np.array([np.quantile(_values(frame), [0.25, 0.5, 0.75]) for frame in frames]).T
    least, most = _range(middle, 0.15)
    reach = 8 * np.median(high - low) + most - least
    return np.array(frames)[(middle >= least - reach) & (middle <= most + reach)]


def _noise(sample: Sample) -> float:
    """About its deviation. Motion adds to changes over time, and texture to those over space, so the lesser counts."""
    estimates = []
    for changes in (_values(np.diff(sample, axis=0)), _values(np.diff(sample, axis=2))):
        if len(changes):
            calm = np.sort(np.abs(changes))[: math.ceil(0.8 * len(changes))]
            # The least four fifths of the changes in Gaussian noise average 0.79 of its deviation.
            estimates.append(float(calm.mean()) / 0.79)
    return min(estimates, default=0.0)


def _widened_bytes(values: np.ndarray, dtype: np.dtype) -> float | None:
    """The value of white, if this is 8-bit footage in a wider type. It is then read as its original would be."""
    whole = np.array_equal(values, values.round())
    for white in _WIDENED_BYTES if whole else (1.0,):
        # Cameras, too, give small whole numbers in 16 bits.
        if white == 255 and dtype.kind != "f" and dtype.itemsize <= 2:
            continue
        original = (values * (255 / white)).round()
        error = np.abs(values - original * (white / 255))
        fits = (error < (1 if whole else 0.1 / 255)) & (original >= 0) & (original <= 255)
        # A few values could fit by chance.
        if fits.mean() >= 1 - _TAIL and len(np.unique(original[fits])) >= 16:
            return white
    return None


def find_levels(clip: Clip) -> Levels:
    """The scale that a sample of a clip's values implies. Only the first frame of an 8-bit clip is read."""
    dtype = clip.first.dtype
    if dtype in (np.uint8, bool):
        return BYTES if dtype == np.uint8 else (0.0, 1.0)
    sample = _sample(clip)
    everything = _values(sample)
    if not len(everything):
        raise InputError(f"{clip.name}: holds only NaN or infinity")
    # Fill values can hide a blank frame, and the other way round.
    sample = _without_fill(_without_blank_frames(_without_fill(sample)))
    values, noise = _values(sample), _noise(sample)
    if white := _widened_bytes(values, dtype):
        return 0.0, white
    # What is small and far from the scene's values may saturate; it still stands out.
    low, high = _range(values, 0.02)
    reach = 2 * max(high - low, _NOISE_SPAN * noise)
    low, high = _range(values[(values >= low - reach) & (values <= high + reach)], _TAIL)
    if low == high:
        # A noiseless, featureless scene: its objects give the scale.
        others = everything[everything != low]
        contrast = float(np.median(np.abs(others - low))) if len(others) else abs(low) or 1.0
        return low - contrast, low + contrast
    margin = max(_HEADROOM * (high - low), (_NOISE_SPAN * noise - (high - low)) / 2)
    # Zero stays black where that costs little contrast, since light and shadow act as factors.
    for white in (*_FULL_SCALES, high + margin):
        room_below, room_above = low >= 0.1 * white or values.min() >= 0, high <= 0.9 * white or values.max() <= white
        if room_below and room_above and high - low >= white / 2:
            return 0.0, white
    return low - margin, high + margin


def to_rgb8(frame: Picture, levels: Levels) -> UInt8[np.ndarray, "height width 3"]:
    """A checked frame as 8-bit RGB. Values outside `levels` saturate, and NaN is black."""
    if frame.dtype != np.uint8 or levels != BYTES:
        black, white = levels
        exact: np.ndarray = frame.astype(np.float32 if np.can_cast(frame.dtype, np.float32) else np.float64)
        scaled = (np.fmin(np.fmax(exact, black), white) - black) * (255 / (white - black))
        frame = np.rint(scaled).clip(0, 255).astype(np.uint8)
    return np.repeat(frame, 3, axis=2) if frame.shape[2] == 1 else np.ascontiguousarray(frame)
