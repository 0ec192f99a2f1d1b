"""Segmentation from Python, with results in memory."""

import functools
import os
import warnings
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jbgs.fast.recipe import FAST
from jbgs.io.clip import Clip, Source, open_clip
from jbgs.io.damage import notices
from jbgs.io.levels import to_rgb8
from jbgs.method import Method
from jbgs.model import Model
from jbgs.runtime.inference import Region, Result, Segmenter, check_size, probe, segment_frame
from jbgs.runtime.learning import train_model
from jbgs.runtime.matching import is_off_scale, matching_levels, shows_scene, usual_levels
from jbgs.runtime.monitor import Monitor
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
    results = [block.result for block in segmenter.blocks(Monitor())]
    for line in notices(clip.damage, clip.left_out):
        warnings.warn(line, stacklevel=2)
    return Result(*map(np.concatenate, zip(*results, strict=True)))


class Subtractor:
    """A trained model for one frame at a time, like OpenCV's subtractors. It keeps nothing between frames."""

    def __init__(self, model: Model, roi: ArrayLike | None = None) -> None:
        self._model, self._region = jax.device_put(model), _region(roi, model.size)

    def _compute(self, frame: ArrayLike, outputs: tuple[str, ...]) -> Result:
        clip = open_clip(np.asarray(frame)[None])
        check_size("The model", self._model.size, clip.size)
        levels, results_of = usual_levels(self._model, clip), functools.partial(probe, self._model)
        if is_off_scale(clip.first, levels):
            levels = matching_levels(self._model, clip, results_of)
        picture = to_rgb8(clip.first, levels)
        result = segment_frame(self._model, picture, self._region, outputs)
        # One frame may be busy or blank, so this is no error, and only a frame that is largely marked is looked at.
        is_suspect = 2 * np.count_nonzero(result.masks) > result.masks.size
        if is_suspect and shows_scene(picture, results_of([picture])[0][0], result.masks) is False:
            warnings.warn("The model does not match this frame, which seems to show another scene", stacklevel=3)
        return result

    def segment(self, frame: ArrayLike) -> Result:
        """Everything that the model says of one grey or RGB frame."""
        return self._compute(frame, Result._fields)

    def apply(self, frame: ArrayLike) -> np.ndarray:
        """The mask of one frame, as uint8: 0 or 255."""
        return self._compute(frame, ("masks",)).masks * np.uint8(255)
