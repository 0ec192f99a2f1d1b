"""Segmentation from Python, with results in memory."""

from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jbgs.aene.model import Model
from jbgs.aene.recipes import FAST, Recipe
from jbgs.io.clip import Source, open_clip
from jbgs.io.levels import to_rgb8
from jbgs.pipeline.inference import Region, Result, check_size, infer, levels_for, segment_blocks
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.training import TrainingOptions, train_model


def fit(frames: Source, recipe: Recipe = FAST, **options: Any) -> Model:
    """Train a model on a path, an array or an iterable of frames.

    The options are `seed`, `is_complex`, `levels`, `mesh` and `micro_batch`.
    """
    return train_model(open_clip(frames), recipe, TrainingOptions(**options), Monitor()).model


def _region(roi: ArrayLike | None, model: Model) -> Region | None:
    if roi is None:
        return None
    check_size("The region of interest", np.shape(roi), model.size)
    return np.asarray(roi, bool)


def segment(frames: Source, method: Recipe | Model = FAST, roi: ArrayLike | None = None, **options: Any) -> Result:
    """Backgrounds and masks of all frames, by a trained model or by a recipe that is first `fit` to them."""
    clip = open_clip(frames)
    model = method if isinstance(method, Model) else fit(clip, method, **options)
    results = [block.result for block in segment_blocks(model, clip, _region(roi, model), Monitor())]
    return Result(*map(np.concatenate, zip(*results, strict=True)))


class Subtractor:
    """A trained model for one frame at a time, like OpenCV's subtractors. It keeps nothing between frames."""

    def __init__(self, model: Model, roi: ArrayLike | None = None) -> None:
        self._model, self._region = jax.device_put(model), _region(roi, model)

    def segment(self, frame: ArrayLike) -> Result:
        """Everything that the model says of one grey or RGB frame."""
        clip = open_clip(np.asarray(frame)[None])
        check_size("The model", self._model.size, clip.size)
        frames = to_rgb8(clip.first, levels_for(self._model, clip))[None]
        return Result(*(np.asarray(x)[0] for x in infer(self._model, frames, self._region, micro_batch=1)))

    def apply(self, frame: ArrayLike) -> np.ndarray:
        """The mask of one frame, as uint8: 0 or 255."""
        return self.segment(frame).masks * np.uint8(255)
