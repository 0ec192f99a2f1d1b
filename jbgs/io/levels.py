"""Bringing frames of any depth to 8-bit RGB, with one scale for the whole clip."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import UInt8

from jbgs.io.images import Picture

Levels = tuple[float, float]
"""The stored values of black and of white."""
BYTES: Levels = (0.0, 255.0)


def find_levels(frames: Iterable[Picture]) -> Levels:
    """The scale that a clip's values imply. Only the first frame of an 8-bit clip is read."""
    low, high, bits, repeated, whole = np.inf, -np.inf, 0, True, True
    for frame in frames:
        if frame.dtype == np.uint8:
            return BYTES
        low, high = min(low, float(frame.min())), max(high, float(frame.max()))
        whole = whole and frame.dtype.kind != "f"
        if whole:
            values = frame.astype(np.int64)
            bits |= int(np.bitwise_or.reduce(values, axis=None))
            repeated = repeated and not (values % 257).any()
    if frame.dtype == bool or (not whole and low >= -0.5 and high <= 2):
        return 0.0, 1.0
    if low < 0 or high > 65535:
        return low, max(high, low + 1)
    if high <= 255:
        return BYTES
    if whole:
        if repeated:
            return 0.0, 65535.0
        for shift in (8, 6, 4, 2):
            if bits % (1 << shift) == 0 and high <= 255 << shift:
                return 0.0, float(255 << shift)
    white = next(2.0**depth - 1 for depth in (10, 12, 14, 16) if high < 2**depth)
    # Thermal and scientific cameras use a narrow band far from zero, which would leave few grey levels.
    return (low, high) if 0 < high - low < white / 8 else (0.0, white)


def to_rgb8(frame: Picture, levels: Levels) -> UInt8[np.ndarray, "height width 3"]:
    """A checked frame as 8-bit RGB. Values outside `levels` saturate."""
    if frame.dtype != np.uint8 or levels != BYTES:
        scaled = (frame.astype(np.float32) - levels[0]) * (255 / (levels[1] - levels[0]))
        frame = np.rint(scaled).clip(0, 255).astype(np.uint8)
    return np.repeat(frame, 3, axis=2) if frame.shape[2] == 1 else np.ascontiguousarray(frame)
