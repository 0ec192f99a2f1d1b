"""Writing frames as a TIFF stack that Fiji and ImageJ open as a time series."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import DTypeLike

_MOST_PAGED_BYTES = 3 << 30
"""A TIFF cannot point past 4 GiB. ImageJ's own larger files have one page, which the other frames follow."""


def write_hyperstack(
    path: Path,
    frames: Iterator[np.ndarray],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    shown: tuple[float, float],
    rate: float | None,
) -> None:
    """`shape` is that of all frames together, and `shown` the values that are displayed as black and white."""
    metadata = {"axes": "TYX", "min": shown[0], "max": shown[1]} | ({"finterval": 1 / rate} if rate else {})
    is_large = math.prod(shape) * np.dtype(dtype).itemsize > _MOST_PAGED_BYTES
    tifffile.imwrite(path, frames, shape=shape, dtype=dtype, imagej=True, metadata=metadata, truncate=is_large)
