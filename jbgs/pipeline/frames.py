"""From a clip to what a recipe trains on."""

from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from jbgs.aene.fast.scene import Scene, Survey, working_picture
from jbgs.aene.fast.survey import training_input
from jbgs.aene.recipes import Recipe
from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.levels import Levels, to_rgb8
from jbgs.io.store import FrameStore
from jbgs.ops.pixels import to_bytes
from jbgs.pipeline.monitor import Monitor
from jbgs.pipeline.overlap import read_ahead
from jbgs.pipeline.survey import survey_scene

MIN_SIDE = 8
MOST_BYTES = 16 << 30
"""Past this, `paper` trains on evenly spaced frames."""


def _evenly_spaced(clip: Clip, most: int, levels: Levels, monitor: Monitor) -> Iterator[np.ndarray]:
    """Decodes all frames, so that a damaged one is found before training."""
    kept = 0
    with monitor.stage("decode", clip.count) as report:
        for index, frame in enumerate(clip):
            if index * (most - 1) >= kept * (clip.count - 1):
                kept += 1
                yield to_rgb8(frame, levels)
            report(index + 1)
    if kept < 2:
        raise InputError(f"{clip.name}: one frame cannot show what is background; give more, or a trained model")


@jax.jit
def _working_bytes(frame: jax.Array, config: Survey) -> jax.Array:
    return to_bytes(working_picture(frame, config))


def training_frames(
    clip: Clip, recipe: Recipe, levels: Levels, monitor: Monitor, folder: Path | None
) -> tuple[FrameStore, Scene | None]:
    """The items that batches are drawn from, spilling into `folder`, and the scene if the recipe surveys it."""
    height, width = clip.size
    if min(height, width) < MIN_SIDE:
        raise InputError(f"{clip.name}: frames of {width}×{height} are under {MIN_SIDE} pixels a side")
    if (survey := recipe.survey) is None:
        return FrameStore(_evenly_spaced(clip, MOST_BYTES // (3 * height * width), levels, monitor), folder), None
    frames = read_ahead(_evenly_spaced(clip, survey.frames, levels, monitor))
    pictures = np.stack([np.asarray(_working_bytes(frame, survey)) for frame in frames])
    scene = survey_scene(pictures, survey, monitor)
    with monitor.stage("survey"):
        return FrameStore(np.asarray(jax.jit(training_input)(scene, pictures, survey))), scene
