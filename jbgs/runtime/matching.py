"""A trained model on new footage: the scale on which the two agree, and whether they show the same scene.

Only a method's results are looked at, so this holds for every method.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float, UInt8

from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.levels import BYTES, Levels, find_levels, to_rgb8
from jbgs.method import Frame
from jbgs.model import Model

Probe = Callable[
    [Sequence[Frame]], tuple[UInt8[np.ndarray, "frame height width 3"], Bool[np.ndarray, "frame height width"]]
]
"""The model's backgrounds and masks of a few frames."""
Quartiles = Float[np.ndarray, " 3"]

_SCALE_FRAMES, _SCENE_FRAMES = 4, 32
_FAR = 16
"""The grey levels by which a pixel must differ from its background to count as unexplained."""
_COARSE_PIXELS, _LAYOUT_PIXELS, _TILE = 6000, 200, 8
_LEAST_DETAIL = 1.5
"""In grey levels from one coarse pixel to the next. A tile with less tells nothing."""
_LEAST_LIKENESS = 0.12
"""The share of the background's detailed tiles that a frame of the same scene shows, however busy it is."""
_LEAST_LAYOUT = 0.7
"""A correlation. Seven videos had 0.88 or more with darkened copies of themselves, and under 0.5 with each other."""


def usual_levels(model: Model, clip: Clip) -> Levels:
    """The scale that the model was trained on, unless only one of the two has 8 bits."""
    first, kind = clip.first, model.levels[0]
    if (first.dtype == np.uint8) == (kind == "uint8") and (first.dtype == bool) == (kind == "bool"):
        return model.levels[1:]
    if first.dtype.kind == "f" and first.min() >= -0.5 and first.max() <= 2:
        return 0.0, 1.0
    return find_levels(clip)


def is_off_scale(frame: np.ndarray, levels: Levels) -> bool:
    """Whether a part of the picture would be lost in black or white. No-data values do not count."""
    if frame.dtype == np.uint8:
        return False
    values = frame[::4, ::4][np.isfinite(frame[::4, ::4])].astype(np.float64)
    values = values[(values > values.min(initial=np.inf)) & (values < values.max(initial=-np.inf))]
    lost = (values < levels[0] + (levels[1] - levels[0]) / 255) | (values > levels[1])
    return bool(np.count_nonzero(lost) > 0.02 * len(values))


def _unexplained(frames: Sequence[np.ndarray], levels: Levels, probe: Probe) -> float:
    seen = np.stack([to_rgb8(frame, levels) for frame in frames])
    backgrounds, masks = probe(list(seen))
    wrong = (np.abs(seen.astype(np.int16) - backgrounds) > _FAR) | (seen == 0) | (seen == 255)
    return float(np.mean(wrong.any(axis=-1) | masks))


def _quartiles(pictures: Sequence[np.ndarray], levels: Levels) -> Quartiles | None:
    values = np.concatenate([np.ravel(picture[::2, ::2]) for picture in pictures]).astype(np.float64)
    values = values[(values > levels[0]) & (values < levels[1])]
    return np.quantile(values, [0.25, 0.5, 0.75]) if len(values) else None


def _scales(
    values: Quartiles, guides: list[Quartiles], usual: Levels, own: Levels
) -> tuple[list[Levels], list[Levels]]:
    """Scales that bring the clip's values to the grey levels of a background: the likely ones, and the others."""

    def through_median(greys: Quartiles, step: float) -> Levels:
        black = float(values[1] - step * greys[1])
        return black, black + 255 * float(step)

    moved = [through_median(greys, (usual[1] - usual[0]) / 255) for greys in guides]
    spread = [greys for greys in guides if greys[0] < greys[2] and values[0] < values[2]]
    stretched = [through_median(greys, (values[2] - values[0]) / (greys[2] - greys[0])) for greys in spread]
    # The clip's own scale was found as the model's was, so it is the most exact if the scene is as it was.
    on_own = (values - own[0]) * (255 / (own[1] - own[0]))
    if any(np.abs(on_own - greys).max() < _FAR for greys in guides):
        return [own], moved + stretched
    return moved, stretched


def matching_levels(model: Model, clip: Clip, probe: Probe) -> Levels:
    """The scale on which the clip is most like the model's background.

    That is the usual one, unless the values have moved, as in a thermal scene that has warmed up, or have other units.
    """
    usual = usual_levels(model, clip)
    if clip.first.dtype == np.uint8 and model.levels[0] == "uint8":
        return usual
    frames, own = list(clip.sample(_SCALE_FRAMES)) or [clip.first], find_levels(clip)
    if own == model.levels[1:] or (values := _quartiles(frames, own)) is None:
        return usual
    # A method may adapt a frame's background to its light, so what it has stored is the better guide.
    looks = [x if x.dtype == np.uint8 else 255 * x for x in map(np.asarray, model.recipe.looks(model.params)[:3])]
    guides = (_quartiles([picture], BYTES) for picture in looks or probe([to_rgb8(frames[0], own)])[0])
    likely, others = _scales(values, [greys for greys in guides if greys is not None], usual, own)
    best, least = usual, _unexplained(frames, usual, probe)
    # Ordinary footage does not drift, so a model of it leaves the usual scale only for a far better one.
    for candidates, gain in ((likely, 0.5 if model.levels[0] == "uint8" else 0.95), (others, 0.5)):
        for levels in candidates:
            if least > 0.005 and (share := _unexplained(frames, levels, probe)) < gain * least:
                best, least = levels, share
    return best


def _coarse_grey(picture: Frame, pixels: int) -> Float[np.ndarray, "_rows _columns"]:
    k = max(1, min(math.isqrt(picture.shape[0] * picture.shape[1] // pixels), min(picture.shape[:2]) // _TILE))
    height, width = picture.shape[0] // k, picture.shape[1] // k
    return picture[: height * k, : width * k].reshape(height, k, width, k * 3).mean(axis=(1, 3), dtype=np.float32)


def _same_layout(frame: Frame, background: Frame) -> bool:
    """Whether light and dark lie in the same places, if anywhere. That outlasts waves, noise and any exposure."""
    seen, known = (_coarse_grey(picture, _LAYOUT_PIXELS) for picture in (frame, background))
    seen, known = seen * (known.mean() / max(seen.mean(), 1)), known - known.mean()
    seen -= seen.mean()
    both_even = max(seen.std(), known.std()) < _FAR / 2
    return bool(both_even or np.mean(seen * known) > _LEAST_LAYOUT * seen.std() * known.std())


def _detail(picture: Frame) -> Float[np.ndarray, "_tile _value"]:
    """The slopes of a coarse grey copy, by tile and less their mean. Light changes their size, not their pattern."""
    grey = _coarse_grey(picture, _COARSE_PIXELS)
    slopes = np.stack([np.diff(grey, axis=axis, append=grey.take([-1], axis)) for axis in (0, 1)])
    rows, columns = grey.shape[0] // _TILE, grey.shape[1] // _TILE
    tiles = slopes[:, : rows * _TILE, : columns * _TILE].reshape(2, rows, _TILE, columns, _TILE)
    tiles = tiles - tiles.mean(axis=(2, 4), keepdims=True)
    return tiles.transpose(1, 3, 0, 2, 4).reshape(rows * columns, 2 * _TILE**2)


def shows_scene(frame: Frame, background: Frame, mask: Bool[np.ndarray, "height width"]) -> bool | None:
    """Whether a frame shows its background's scene, or None if that cannot be told."""
    seen, known = _detail(frame), _detail(background)
    seen_size, known_size = (np.sqrt(np.mean(x**2, axis=1)) for x in (seen, known))
    detailed = known_size > _LEAST_DETAIL
    alike = np.mean(seen * known, axis=1) > 0.6 * seen_size * known_size
    if np.count_nonzero(alike & detailed) > _LEAST_LIKENESS * np.count_nonzero(detailed):
        return True
    if np.count_nonzero(detailed & (seen_size > _LEAST_DETAIL)) <= max(len(detailed) / 4, 4):
        # Only without detail does the layout count, since a camera that has been moved a little keeps it.
        return None if mask.mean() <= 0.6 or _same_layout(frame, background) else False
    # Waves and leaves have other detail in every frame, yet a model of them explains the frame.
    is_far = np.abs(frame.astype(np.int16) - background).max(axis=-1) > 2 * _FAR
    # A network that has hardly been trained draws noise, which is far from every frame and is no scene.
    is_picture = background.mean(axis=-1).std() > known_size.mean()
    return False if np.mean(mask | (is_far & is_picture)) > 0.25 else None


def check_scene(name: str, clip: Clip, levels: Levels, probe: Probe) -> None:
    """Refuse footage in which the model's scene is nowhere to be seen."""
    verdicts, total = list[bool | None](), np.zeros((2, *clip.size, 3), np.uint16)
    for source in ([clip.first], clip.sample(_SCENE_FRAMES)):
        for frames in itertools.batched((to_rgb8(frame, levels) for frame in source), 8):
            backgrounds, masks = probe(frames)
            verdicts += map(shows_scene, frames, backgrounds, masks)
            if True in verdicts:
                return
            total += np.stack([np.stack(frames), backgrounds]).sum(axis=1, dtype=np.uint16)
    # A scene that noise or a crowd hides in every frame shows in their mean.
    frame, background = (total // len(verdicts)).astype(np.uint8)
    if 2 * verdicts.count(False) > len(verdicts) and shows_scene(frame, background, np.ones(clip.size, bool)) is False:
        raise InputError(
            f"{name}: does not match {clip.name}, which shows another scene or a camera that has been moved; "
            "learn a new model from this footage"
        )
