"""Segmentation from Python, with results in memory."""

import functools
import math
import os
import warnings
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jbgs.errors import InputError
from jbgs.fast.recipe import FAST
from jbgs.io.clip import Clip
from jbgs.io.damage import notices
from jbgs.io.levels import to_rgb8
from jbgs.io.opening import Source, open_clip
from jbgs.io.pictures import check_frame
from jbgs.method import Method
from jbgs.model import Model
from jbgs.objects.rules import USUAL_RATE, Clock
from jbgs.runtime.inference import Region, Result, Segmenter, check_size, probe, segment_frame
from jbgs.runtime.learning import train_model
from jbgs.runtime.matching import is_off_scale, matching_levels, shows_scene, usual_levels
from jbgs.runtime.monitor import Monitor
from jbgs.runtime.online import Learner, online_form
from jbgs.runtime.trainer import Callback, TrainingOptions
from jbgs.settings import override


def _picture(source: str | os.PathLike[str] | ArrayLike | None) -> Clip | None:
    if source is None:
        return None
    return open_clip(source if isinstance(source, str | os.PathLike) else np.asarray(source)[None])


def fit(
    frames: Source,
    recipe: Method = FAST,
    *,
    seed: int = 0,
    levels: tuple[float, float] | None = None,
    background: str | os.PathLike[str] | ArrayLike | None = None,
    is_complex: bool | None = None,
    mesh: jax.sharding.Mesh | None = None,
    micro_batch: int | None = None,
    callback: Callback | None = None,
    **reading: Any,
) -> Model:
    """Learn a model of a clip's background.

    Args:
        frames: a path, a list of paths, an array or an iterable of frames.
        recipe: the method with its settings, such as `jbgs.FAST`, `jbgs.PAPER` or a `Method` of your own.
        seed: decides all that is random.
        levels: the stored values of black and white. By default they are found from the frames.
        background: a picture of the empty scene, as a path or an array, for a method that can use one.
        is_complex: states the answer of `paper`'s complexity test, which is then left out.
        mesh: devices that share each batch of gradient descent.
        micro_batch: the most frames to compute at once. By default it is what suits the device.
        callback: is called for each step of gradient descent, with the step's number from 1 and a dict of the
            loss and of any further values.
        reading: `start`, `end`, `step`, `series` and `channel`, as `open_clip` takes them.
    """
    complexity = None if is_complex is None else "complex" if is_complex else "simple"
    recipe = override(recipe, recipe.option("complexity", complexity) or {}) if complexity else recipe
    options = TrainingOptions(seed, levels, _picture(background), mesh, micro_batch, callback)
    return train_model(open_clip(frames, **reading), recipe, options, Monitor()).model


def _region(roi: ArrayLike | None, size: tuple[int, int]) -> Region | None:
    if roi is None:
        return None
    check_size("The region of interest", np.shape(roi), size)
    return np.asarray(roi, bool)


def _gathered(parts: Iterable[Result], most: int) -> Result:
    """As `np.concatenate`, but without holding all the parts beside the whole."""
    whole, count = list[np.ndarray](), 0
    for part in parts:
        whole = whole or [np.empty((most, *x.shape[1:]), x.dtype) for x in part]
        for array, x in zip(whole, part, strict=True):
            array[count : count + len(x)] = x
        count += len(part.masks)
    return Result._make(x[:count] for x in whole)


def segment(frames: Source, method: Method | Model = FAST, roi: ArrayLike | None = None, **options: Any) -> Result:
    """The backgrounds, masks, noise and scores of all frames, in memory.

    Args:
        frames: a path, a list of paths, an array or an iterable of frames.
        method: a trained model, or a recipe that is first `fit` to these frames.
        roi: an array of the frames' height and width. Foreground is marked only where it is true.
        options: those of `fit`. With a trained model, only `levels`, `micro_batch` and those of reading apply.

    Damage to the input is a warning, and only the frames that can be read have results. A trained model of another
    scene raises `InputError`.
    """
    clip = open_clip(
        frames, **{name: options.pop(name, None) for name in ("start", "end", "step", "series", "channel")}
    )
    region = _region(roi, clip.size)
    if isinstance(method, Model) and (unused := sorted(options.keys() - {"levels", "micro_batch", "seed", "mesh"})):
        raise TypeError(f"segment() with a trained model takes no keyword argument {unused[0]!r}")
    model = method if isinstance(method, Model) else fit(clip, method, **options)
    segmenter = Segmenter(model, clip, region, micro_batch=options.get("micro_batch"), levels=options.get("levels"))
    if model is method:
        segmenter.match()
    result = _gathered((block.result for block in segmenter.blocks(Monitor())), clip.count)
    for line in notices(clip.damage, clip.left_out):
        warnings.warn(line, stacklevel=2)
    return result


def _apply_frozen(model: Model, region: Region | None, frame: ArrayLike, outputs: tuple[str, ...]) -> Result:
    clip = open_clip(np.asarray(frame)[None])
    check_size("The model", model.size, clip.size)
    levels, results_of = usual_levels(model, clip), functools.partial(probe, model)
    if is_off_scale(clip.first, levels):
        levels = matching_levels(model, clip, results_of)
    picture = to_rgb8(clip.first, levels)
    result = segment_frame(model, picture, region, outputs)
    # One frame may be busy or blank, so this is no error, and only a frame that is largely marked is looked at.
    is_suspect = 2 * np.count_nonzero(result.masks) > result.masks.size
    if is_suspect and shows_scene(picture, results_of([picture])[0][0], result.masks) is False:
        warnings.warn("The model does not match this frame, which seems to show another scene", stacklevel=4)
    return result


class Subtractor:
    """Masks for one frame at a time, in place of OpenCV's subtractors.

    Args:
        model: without one, or with a recipe, it starts from the first frame and learns from each. A trained model
            stays frozen, and keeps nothing between frames.
        roi: an array of the frames' height and width. Foreground is marked only where it is true.
        learn: go on learning from a trained model.
        rate: frames a second, by which it tells how long something has stayed.
    """

    def __init__(
        self,
        model: Model | Method | None = None,
        roi: ArrayLike | None = None,
        *,
        learn: bool = False,
        rate: float = USUAL_RATE,
    ) -> None:
        if not isinstance(model, Model | Method | None):
            raise TypeError(f"Subtractor takes a model or a recipe, not a {type(model).__name__}; see jbgs.load_model")
        self._start, self._roi, self._period = FAST if model is None else model, roi, 1 / Clock(rate).rate
        self._learner: Learner | None = None
        self._frozen: tuple[Model, Region | None] | None = None
        if isinstance(model, Model) and not learn:
            self._frozen = jax.device_put(model), _region(roi, model.size)
        else:
            online_form(self._start)

    @property
    def model(self) -> Model:
        """What is known by now, for `save_model`. `Subtractor(model, learn=True)` goes on just where this one is."""
        if self._learner:
            return self._learner.model()
        if not isinstance(self._start, Model):
            raise InputError("This Subtractor has seen no frame yet, and so has no model")
        return self._start

    def _compute(self, frame: ArrayLike, seconds: float | None, outputs: tuple[str, ...]) -> Result:
        if self._frozen:
            return _apply_frozen(*self._frozen, frame, outputs)
        if seconds is not None and not 0 <= seconds < math.inf:
            raise InputError(f"seconds: must be a finite number from 0 up, not {seconds!r}")
        image = check_frame(np.asarray(frame), "The frame")
        if self._learner is None:
            clip = open_clip(image[None], name="The frame")
            self._learner = Learner(self._start, clip, _region(self._roi, clip.size))
        result, _ = self._learner.step(
            self._learner.picture(image), self._period if seconds is None else seconds, outputs
        )
        return result

    def segment(self, frame: ArrayLike, *, seconds: float | None = None) -> Result:
        """Everything that is said of one grey or RGB frame. Give the `seconds` since the last if they vary."""
        return self._compute(frame, seconds, Result._fields)

    def apply(self, frame: ArrayLike, *, seconds: float | None = None) -> np.ndarray:
        """The mask of one frame, as uint8: 0 or 255."""
        return self._compute(frame, seconds, ("masks",)).masks * np.uint8(255)
