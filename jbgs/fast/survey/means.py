"""The still background of aligned frames, and each pixel's noise."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jbgs.fast.colour import DARK, OPPONENT, expose
from jbgs.fast.plate import UNKNOWN
from jbgs.fast.survey.exposure import Gains
from jbgs.fast.survey.samples import Samples, as_bytes
from jbgs.ops.host import blur, box_mean, local_max, quantile, resize

Clear = Float[np.ndarray, "frame rows columns"]
"""From 0, where a frame shows an object, to 1; at the coarse size."""
Shifted = Float[np.ndarray, "3 height width"]
"""Luma and chroma of a picture to which `DARK` was added."""
Variance = Float[np.ndarray, "2 height width"]
"""Of luma and chroma."""
Weight = Float[np.ndarray, "height width"]
_PASSES = 3
_LIGHT_REACH = 1.2
"""In cells of the coarse size."""
_LEAST_TOLERANCE = 0.02
_FINER = 4
"""Noise is counted in steps of this many to a grey level."""


def _mixed(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return (matrix @ planes.reshape(3, -1)).reshape(planes.shape)


def _shifted(picture: UInt8[np.ndarray, "3 height width"], gain: np.ndarray) -> Shifted:
    """Without its gain, which is a number or a plane for each colour."""
    colours = picture.astype(np.float32, "C")
    colours += 255 * DARK
    colours /= gain
    return _mixed(OPPONENT / 255, colours)


def _colours(plate: Shifted) -> Float[np.ndarray, "3 height width"]:
    return (_mixed(np.linalg.inv(OPPONENT), plate) - DARK).clip(0, 1)


def _reweigh(plate: Shifted, variance: Variance, frames: Iterable[tuple[Shifted, Weight]]) -> tuple[Shifted, Variance]:
    """A mean in which outliers that the weights missed, such as shadows and small objects, count for less."""
    strictness = 1 / (9 * local_max(variance, 2) + _LEAST_TOLERANCE**2)
    sums, terms = np.zeros((2, 6, *plate.shape[1:]), np.float32)
    # This is most of the survey's arithmetic, so it is done in place.
    for picture, weight in frames:
        difference = np.subtract(picture, plate, out=terms[:3])
        np.square(difference, out=terms[3:])
        terms[4] += terms[5]
        share = np.multiply(terms[3], strictness[0], out=terms[5])
        share += terms[4] * strictness[1]
        share *= share
        share += 1
        terms[:5] *= np.divide(weight, share, out=share)
        sums += terms
    shift, squares = np.split(sums[:5] / sums[5], [3])
    squares[0] -= shift[0] ** 2
    squares[1] -= shift[1] ** 2 + shift[2] ** 2
    return plate + shift, box_mean(np.maximum(squares, 0), 1)


def _deviations(variance: Variance) -> Float[np.ndarray, "2 height width"]:
    """Next to something that sways, a pixel is reached by it now and then."""
    return np.sqrt(np.maximum(variance, blur(variance, 3.0)))


def _local_light(
    small: Float[np.ndarray, "frame 3 rows columns"], clear: Clear
) -> tuple[np.ndarray, Clear, np.ndarray]:
    """Each frame's smooth gain against the robust mean, how well that gain explains it, and its deviation in luma."""
    weights, luma = clear + 1e-15, small.mean(axis=1)
    for _ in range(3):
        shares = weights / weights.sum(axis=0)
        mean = np.einsum("fhw,fchw->chw", shares, small)
        squares = (luma - mean.mean(axis=0)) ** 2
        weights = clear / (1 + (squares / (9 * (shares * squares).sum(axis=0) + _LEAST_TOLERANCE**2)) ** 2) + 1e-15
    change = np.log((np.maximum(small, 0) + DARK) / (np.maximum(mean, 0) + DARK))
    sums, totals = blur(weights[:, None] * change, _LIGHT_REACH), blur(weights, _LIGHT_REACH)[:, None]
    light = np.exp(sums / totals)
    wide = (expose(mean, light) - mean).mean(axis=1)
    return light, weights, np.sqrt(blur((weights * wide**2).sum(axis=0) / weights.sum(axis=0), 1.0))


def still_background(samples: Samples, gains: Gains, clear: Clear) -> Float[np.ndarray, "6 height width"]:
    """A `Prior` from a robust mean of what is clear in the frames.

    Smooth changes of light go into the wide deviation alone, so that the others still tell how steady texture is.
    """
    frames, small, _ = samples
    size, covers = frames.shape[2:], frames[:, 3] > 0
    light, weights, wide = _local_light(expose(small[:, :3], 1 / gains), clear * small[:, 3])
    pictures, shares = np.empty((len(frames), 3, *size), np.float32), np.empty((len(frames), *size), np.float32)
    for index, maps in enumerate(np.concatenate([gains * light, weights[:, None]], axis=1)):
        maps = resize(maps, size)
        pictures[index], shares[index] = _shifted(frames[index, :3], maps[:3]), maps[3] * covers[index] + 1e-15
    plate, variance = pictures[len(frames) // 2], np.ones((2, *size), np.float32)
    for _ in range(_PASSES):
        plate, variance = _reweigh(plate, variance, zip(pictures, shares, strict=True))
    deviations = np.concatenate([_deviations(variance), resize(wide, size)[None]])
    # One or two frames agree with their own mean, so there the noise is taken from the rest of the picture.
    doubt = ((weights / weights.sum(axis=0)) ** 2).sum(axis=0)
    usual = quantile(deviations[:, ::4, ::4][:, covers[:, ::4, ::4].any(axis=0)], 0.5)
    deviations = np.hypot(deviations, usual[..., None] * resize(1.5 * doubt, size))
    is_covered = covers.sum(axis=0, dtype=np.uint8) >= min(len(frames), 2)
    return np.concatenate([_colours(plate), np.where(is_covered, deviations, UNKNOWN)])


def _median(
    values: UInt8[np.ndarray, "frame plane height width"], shown: Bool[np.ndarray, "frame height width"]
) -> np.ndarray:
    """The lower median of what is shown, a bit at a time. Sorting so few numbers at so many places is slower."""
    wanted = (shown.sum(axis=0, dtype=np.uint8) + 1) // 2
    values, middle = values | (~shown[:, None] * np.uint8(255)), np.zeros_like(values[0])
    for bit in 1 << np.arange(8, dtype=np.uint8)[::-1]:
        middle |= bit * ((values < middle | bit).view(np.uint8).sum(axis=0, dtype=np.uint8) < wanted)
    return middle


def sharp_background(
    frames: UInt8[np.ndarray, "frame 3 height width"], gains: Gains, shown: Bool[np.ndarray, "frame height width"]
) -> Float[np.ndarray, "5 height width"]:
    """Colours and the first two deviations, from a few frames. It starts from their median, as no vote cleared them."""
    shown = shown | ~shown.any(axis=0)
    pictures = [_shifted(*pair) for pair in zip(frames, gains, strict=True)]
    exposed = np.stack([as_bytes(expose(x / np.float32(255), 1 / gain)) for x, gain in zip(frames, gains, strict=True)])
    middle = _shifted(_median(exposed, shown), np.ones(1, np.float32))
    differences = (x[:1] - middle[:1] for x in pictures)
    changes = np.stack([as_bytes(_FINER * abs(x)) for x in differences])
    spread = box_mean(2.2 * (_median(changes, shown) / np.float32(255 * _FINER)) ** 2, 1)
    plate, variance = _reweigh(middle, np.concatenate([spread] * 2), zip(pictures, shown, strict=True))
    return np.concatenate([_colours(plate), _deviations(variance)])
