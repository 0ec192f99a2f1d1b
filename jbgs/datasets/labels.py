"""What the pixel values of ground truth and of masks mean.

One frame cannot tell: an empty one has no white, and its brightest value may be a shadow or JPEG's noise. So all
images of a video are surveyed first. That gives one table from values to labels, by which each is then read.
"""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jbgs.errors import InputError
from jbgs.io.images import read_image
from jbgs.metrics import MOTION, OUTSIDE, SHADOW, STATIC, UNKNOWN

Labels = UInt8[np.ndarray, "height width"]
"""In the grey values of `jbgs.metrics`."""
Table = UInt8[np.ndarray, " 256"]
"""The label of each brightness."""
Mask = tuple[Bool[np.ndarray, "height width"], Float[np.ndarray, "height width"] | None]
"""The foreground, and for graded masks each pixel's score: the odds of its brightness, taken as a probability."""

_VALUES = np.arange(256)
_GREYS = SHADOW, OUTSIDE, UNKNOWN
_IS_CDNET = np.isin(_VALUES, [STATIC, *_GREYS, MOTION])
_MID_GREY = 127
"""MOG2's shadows have this value. With 128, it is also the undecided band of a trimap."""
_VOID = 224
"""The brightness of the cream with which DAVIS and Pascal VOC mark what is not scored."""
_NOISE = 12
"""How far JPEG moves the value of a plain area."""


def _brightness(path: Path) -> tuple[UInt8[np.ndarray, "height width"], UInt8[np.ndarray, " coloured"]]:
    """The greatest channel of each pixel in 8 bits, and its values where it is a colour. Transparent is black."""
    image = np.atleast_3d(read_image(path))
    if image.dtype != np.uint8:
        if not (np.isfinite(image).all() and image.min() >= 0):
            raise InputError(f"{path}: holds negative values or NaN, which are no labels")
        top = image.max()
        scale = 255.0 if image.dtype.kind in "bf" and top <= 1 else 1 / 257 if top > 255 else 1.0
        # Rounding up keeps objects that are numbered in 16 bits apart from the background.
        image = np.ceil(image * scale - 1e-3).clip(0, 255).astype(np.uint8)
    channels = np.ascontiguousarray(np.moveaxis(image, 2, 0))
    colours = channels[: 3 if len(channels) >= 3 else 1]
    high = colours.max(axis=0)
    is_colour = high - colours.min(axis=0) > high // 4 + _NOISE
    if len(channels) > len(colours) and channels[-1].min() < 255:
        high = (high * (channels[-1] / 255)).round().astype(np.uint8)
    return high, high[is_colour]


def _histogram(values: np.ndarray) -> np.ndarray:
    return np.bincount(values[values > 0], minlength=256)


def _insides(image: UInt8[np.ndarray, "height width"]) -> UInt8[np.ndarray, " pixel"]:
    """The pixels whose square of 2×2 is about even."""
    square = np.stack([image[1:, 1:], image[:-1, 1:], image[1:, :-1], image[:-1, :-1]])
    return square[0][np.ptp(square, axis=0) <= _NOISE // 2]


@dataclasses.dataclass(frozen=True)
class _Survey:
    """For each brightness above black, how many of a video's pixels have it."""

    pixels: np.ndarray
    plain: np.ndarray
    """Those inside an area of that brightness. The in-between values of a soft or a JPEG edge are not."""
    coloured: np.ndarray
    examples: dict[int, Path]

    @property
    def top(self) -> int:
        return max(self.examples, default=0)

    def is_colour(self, value: int) -> bool:
        return bool(2 * self.coloured[value] > self.pixels[value])

    def levels(self) -> list[int]:
        """The values that were drawn, without those that smoothing or compression has added."""
        is_drawn = (4 * self.plain > self.pixels) & (self.plain >= 4)
        strays = self.pixels[~is_drawn & ~_IS_CDNET & (_VALUES != _VOID)].sum()
        # Outlines are too thin to have an inside.
        is_drawn[[*_GREYS, _VOID]] |= self.pixels[[*_GREYS, _VOID]] > strays
        is_drawn[self.top if self.top == 255 else np.argmax(self.pixels * (self.top < 2 * _VALUES))] = True
        return np.flatnonzero(is_drawn).tolist()


def _survey(images: Iterable[tuple[Path, tuple[np.ndarray, np.ndarray]]]) -> _Survey:
    """Of each file's brightness and colours."""
    pixels, plain, coloured = np.zeros((3, 256), np.int64)
    examples: dict[int, Path] = {}
    first: tuple[Path, tuple[int, ...]] | None = None
    for path, (image, colours) in images:
        if image.shape != (first := first or (path, image.shape))[1]:
            raise InputError(f"{path}: has another size than {first[0].name}")
        pixels += (counts := _histogram(image))
        coloured += _histogram(colours)
        plain += _histogram(_insides(image)) if counts[~_IS_CDNET].any() else counts
        examples = dict.fromkeys(np.flatnonzero(counts).tolist(), path) | examples
    return _Survey(pixels, plain, coloured, examples)


def _label(value: int, survey: _Survey) -> int:
    """What a drawn value stands for."""
    is_lossy = len(survey.examples) > len(survey.levels()) or survey.top - 1 in survey.examples
    if is_lossy and value <= 3 * _NOISE:
        return STATIC
    if survey.is_colour(value):
        return MOTION
    if value == _VOID and survey.coloured.any():
        return UNKNOWN
    if value >= 255 - (3 if is_lossy else 1) * _NOISE:
        return MOTION
    has_white = survey.top >= 255 - _NOISE
    if has_white or all(_IS_CDNET[level] for level in survey.levels() if level > _NOISE):
        for grey, label in [*zip(_GREYS, _GREYS, strict=True), (_MID_GREY, UNKNOWN)]:
            if abs(value - grey) <= (_NOISE if is_lossy else int(grey == _MID_GREY)):
                return label
    if has_white:
        raise InputError(
            f"{survey.examples[value]}: has areas of the value {value}, in a video that also has white, so it is "
            "unclear which are objects. Use 255 for objects, 0 for background and 170 for what is not scored."
        )
    return MOTION


def _label_table(survey: _Survey) -> Table:
    """Each value has the label of the nearest drawn one, so a soft edge is cut at half its height."""
    if survey.top < SHADOW:  # Objects numbered from 1.
        return np.where(_VALUES > 0, MOTION, STATIC).astype(np.uint8)
    levels = survey.levels()[::-1]
    labels = {level: _label(level, survey) for level in levels}
    # JPEG's ripples in the black are black, and must not move the cut.
    labels = {level: label for level, label in labels.items() if label != STATIC} | {0: STATIC}
    nearest = np.abs(_VALUES[:, None] - np.array([list(labels)])).argmin(axis=1)
    return np.array(list(labels.values()), np.uint8)[nearest]


def _meaning(survey: _Survey, is_probability: bool = False) -> Callable[[np.ndarray], Mask]:
    """Grey masks may be probabilities or show shadows, so only their brighter half counts. Others are like labels."""
    # Some frames in 0 and 1 among others in 0 and 255 are as unclear as they are in labels.
    is_grey = survey.top >= _MID_GREY and not survey.coloured.any() and survey.examples.keys() != {1, 255}
    if not (is_grey or is_probability):
        is_foreground = _label_table(survey) == MOTION
        return lambda image: (is_foreground.take(image), None)
    is_graded = len(survey.examples.keys() - {_MID_GREY}) > 1
    odds = (_VALUES / np.maximum(255 - _VALUES, 1e-3)).astype(np.float32)
    return lambda image: (image > _MID_GREY, odds.take(image) if is_graded else None)


def label_reader(files: Collection[Path]) -> Callable[[Path], Labels]:
    """A reader for the ground-truth images of one video. Its first call reads them all, and names a bad one."""
    table = functools.cache(lambda: _label_table(_survey((path, _brightness(path)) for path in files)))
    return lambda path: table().take(_brightness(path)[0])


def mask_reader(files: Collection[Path]) -> Callable[[Path], Mask]:
    """A reader for a method's masks of one video."""
    meaning = _meaning(_survey((path, _brightness(path)) for path in files))
    return lambda path: meaning(_brightness(path)[0])


def mask_meaning(
    name: str, images: UInt8[np.ndarray, "frame height width"], is_probability: bool
) -> Callable[[np.ndarray], Mask]:
    """The same for grey masks that are in memory."""
    return _meaning(_survey((Path(name), (image, np.zeros(0, np.uint8))) for image in images), is_probability)
