"""Learning under an output folder, where all jobs with the same frames and settings share one model."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import filelock

from jbgs.io.clip import Clip
from jbgs.io.models import Checkpoint
from jbgs.io.workspace import PRIVATE, fingerprint
from jbgs.method import Method
from jbgs.runtime.learning import learning_key, stored_checkpoint, train_model
from jbgs.runtime.monitor import Monitor
from jbgs.runtime.trainer import TrainingOptions

Origin = Literal["learnt", "resumed", "reused"]


def _adopt_version_1(path: Path, clip: Clip, recipe: Method, options: TrainingOptions) -> None:
    """Version 1 named a checkpoint by its settings alone. It is moved, so that it serves no later edit of the code."""
    if stored := recipe.as_version_1():
        key = fingerprint(clip.digest, stored[0] | {"decision": None}, options.seed, stored[1], options.levels)
        if (old := path.with_stem(key)).exists():
            old.replace(path)


def learn_once(
    clip: Clip,
    recipe: Method,
    options: TrainingOptions,
    out: Path,
    monitor: Monitor,
    force: bool = False,
    before: Callable[[], None] = lambda: None,
) -> tuple[Checkpoint, Origin]:
    """The finished model, and how it came about. `before` is called first if there is anything to learn."""
    with monitor.stage("compile"):
        path = out / PRIVATE / "training" / f"{learning_key(clip, recipe, options)}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _adopt_version_1(path, clip, recipe, options)
        if force:
            path.unlink(missing_ok=True)
        stored = stored_checkpoint(path, recipe)
        if stored and stored.moments is None:
            return stored, "reused"
        before()
        return train_model(clip, recipe, options, monitor, path), "resumed" if stored else "learnt"
