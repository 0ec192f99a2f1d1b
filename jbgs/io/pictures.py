"""One picture in memory: its limits, and what turns stored values into what a viewer shows."""

import numpy as np
from jaxtyping import Integer, Shaped, UInt8

from jbgs.errors import InputError

MAX_PIXELS = 4096 * 4096
Picture = Shaped[np.ndarray, "height width *channel"]


def check_pixels(height: int, width: int, where: object) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{where}: {width}×{height} is past the limit of {MAX_PIXELS:,} pixels")


def check_frame(image: np.ndarray, where: object) -> Shaped[np.ndarray, "height width channel"]:
    """The frame with 1 or 3 channels, without alpha."""
    if image.dtype.kind not in "buif":
        raise InputError(f"{where}: holds {image.dtype}, not real numbers")
    if image.ndim not in (2, 3) or not image.size or image.shape[2:] > (4,):
        raise InputError(f"{where}: has shape {image.shape}, not (height, width) or (height, width, 1 to 4)")
    check_pixels(image.shape[0], image.shape[1], where)
    image = np.atleast_3d(image)
    return image[..., : 3 if image.shape[2] >= 3 else 1]


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Applies the orientation tag of EXIF and TIFF, whose values are 1 to 8."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    return image[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def through_palette(
    indices: Integer[np.ndarray, "height width"], palette: UInt8[np.ndarray, "entry 3"], raw: bool
) -> Picture:
    """The colours of indexed pixels, unless the palette is only a display table for measured values.

    Such a table is a smooth ramp. One that only tints the values, as green does, is never applied: it would
    cost contrast.
    """
    steps = np.diff(palette.astype(np.int16), axis=0)
    is_ramp = len(palette) == 256 and np.abs(steps).mean() < 4 and steps.any(axis=1).mean() > 0.9
    if is_ramp and (raw or steps.min() >= 0):
        return indices
    return palette.take(indices, axis=0, mode="clip")


def to_full_range(image: np.ndarray, white: int, raw: bool) -> np.ndarray:
    """Values of fewer than 8 bits as bytes."""
    if raw or white >= 255 or image.dtype != np.uint8:
        return image
    return (image.clip(0, white) * (255 / white)).round().astype(np.uint8)
