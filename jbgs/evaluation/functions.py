"""The job of scoring a user's function from frames to masks on one video."""

import dataclasses
import math
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8
from numpy.typing import ArrayLike

from jbgs.datasets.labels import mask_meaning
from jbgs.errors import InputError
from jbgs.evaluation.experiment import MaskFunction
from jbgs.evaluation.scoring import Tally
from jbgs.io.levels import find_levels, to_rgb8
from jbgs.io.store import MEMORY_BYTES
from jbgs.io.workspace import Workspace
from jbgs.jobs.exports import write_mask
from jbgs.jobs.lifecycle import Job, Work
from jbgs.jobs.segment import SegmentJob
from jbgs.report.summary import Summary, sample_frames, thumbnail
from jbgs.runtime.monitor import Monitor

Images = UInt8[np.ndarray, "frame height width *channel"]


def _stacked(images: Iterable[np.ndarray], shape: tuple[int, ...], folder: Path) -> Images:
    """Up to `shape[0]` images as one array, which is backed by a file if it is large."""
    if math.prod(shape) <= MEMORY_BYTES:
        stack = np.empty(shape, np.uint8)
    else:
        with tempfile.TemporaryFile(dir=folder) as file:
            stack = np.memmap(file, np.uint8, "w+", shape=shape)
    count = 0
    for count, image in enumerate(images, 1):
        stack[count - 1] = image
    return stack[:count]


@dataclasses.dataclass(frozen=True)
class FunctionJob(Job):
    """Calls the function with all frames of the clip, and writes and scores its masks."""

    function: MaskFunction
    tally: Tally
    masks_folder: str

    command = "benchmark"
    # A function and a recipe replace each other's results, as two recipes do.
    possible_results = SegmentJob.possible_results

    def name(self, result: str) -> str:
        return self.masks_folder if result == "masks" else super().name(result)

    def inputs(self) -> list[Path]:
        return [*self.clip.files, *self.tally.truth.files]

    def results(self, earlier: Collection[str]) -> list[str]:
        return ["masks"]

    def prepare(self, results: Collection[str], monitor: Monitor) -> Work:
        self.tally.truth.check(self.clip.size)
        return Work([], lambda space: self._compute(space, monitor))

    def _checked(self, answers: Iterable[ArrayLike] | None, count: int, kinds: set[str]) -> Iterator[np.ndarray]:
        """The function's masks as brightness. `kinds` gains their kinds of number."""
        wanted = f"{self.clip.name}: the function must give {count} masks of shape {self.clip.size}"
        number = 0
        for number, answer in enumerate(answers if isinstance(answers, Iterable) else (), 1):
            mask = np.asarray(answer)
            if number > count:
                raise InputError(f"{wanted}, but gave more")
            if mask.shape not in (self.clip.size, (*self.clip.size, 1)):
                raise InputError(f"{wanted}, but gave one of shape {mask.shape}")
            top = 255 if mask.dtype.kind in "iu" else 1
            if not 0 <= mask.min() <= mask.max() <= top:
                raise InputError(f"{wanted}; as {mask.dtype} they go from 0 to {top}, not {mask.min()} to {mask.max()}")
            kinds.add(mask.dtype.kind)
            # Rounding a half down makes "above 0.5" and "above 127" the same.
            yield (mask if top == 255 else np.ceil(mask * np.float32(255) - 0.5)).reshape(self.clip.size)
        if number < count:
            raise InputError(f"{wanted}, but gave {number}")

    def _masks(
        self, frames: Images, folder: Path
    ) -> Iterator[tuple[Bool[np.ndarray, "height width"], Float[np.ndarray, "height width"] | None]]:
        kinds = set[str]()
        images = _stacked(self._checked(self.function(frames), len(frames), kinds), frames.shape[:3], folder)
        return map(mask_meaning(self.clip.name, images, is_probability=not kinds & {"i", "u"}), images)

    def _compute(self, space: Workspace, monitor: Monitor) -> Summary:
        summary, truth, levels = Summary(), self.tally.truth, find_levels(self.clip)
        with monitor.stage("decode"):
            shape = self.clip.count, *self.clip.size, 3
            frames = _stacked((to_rgb8(frame, levels) for frame in self.clip), shape, space.scratch)
        summary.samples = {i: {"Frame": thumbnail(frames[i])} for i in sorted(sample_frames(truth.frames))}
        with monitor.stage("infer"):
            masks = self._masks(frames, space.scratch)
        with monitor.stage("write"):
            for index, (mask, score) in enumerate(masks):
                write_mask(space.path(self.masks_folder), index, mask)
                self.tally.add(index, mask, score)
                if index in summary.samples:
                    summary.samples[index] |= {"Mask": thumbnail(mask, 1), "Truth": thumbnail(truth.read(index))}
        name = getattr(self.function, "__qualname__", type(self.function).__qualname__)
        summary.record = {"frames": len(frames), "scores": self.tally.scores(), "settings": {"function": name}}
        return summary
