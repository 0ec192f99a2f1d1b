"""Scoring masks against ground truth, on the host."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool

from jbgs import metrics
from jbgs.datasets.cdnet import open_truth
from jbgs.datasets.labels import mask_reader
from jbgs.datasets.truth import Truth
from jbgs.errors import InputError
from jbgs.io.folders import numbered_images
from jbgs.io.parts import reading
from jbgs.runtime.overlap import read_ahead

_confusion = jax.jit(lambda mask, labels: jax.numpy.stack(metrics.confusion(mask, labels)))


class Tally:
    """Confusion counts over the labelled frames of one video."""

    needs_scores = False

    def __init__(self, truth: Truth) -> None:
        self.truth, self._seen = truth, set[int]()
        self._counts = np.zeros(len(metrics.Counts._fields), np.int64)

    def add(self, index: int, mask: Bool[np.ndarray, "height width"], score: np.ndarray | None = None) -> None:
        if index in self.truth.frames:
            labels = self.truth.read(index)
            if labels.shape != mask.shape:
                sizes = (f"{x.shape[1]}×{x.shape[0]}" for x in (labels, mask))
                raise InputError(
                    "{}: frame {} is labelled at {}, but its mask is {}".format(self.truth.name, index + 1, *sizes)
                )
            self._counts += np.asarray(_confusion(mask, labels))
            self._seen.add(index)

    def scores(self) -> dict[str, Any]:
        """The seven metrics by CDnet's rule, the same with `_paper` by the paper's, and the counts."""
        if missing := set(self.truth.frames) - self._seen:
            raise InputError(
                f"{self.truth.name}: {len(missing)} labelled frames have no mask, the first being {min(missing) + 1}"
            )
        counts = metrics.Counts(*self._counts.tolist())
        return {
            **metrics.scores(counts, "cdnet"),
            **{f"{name}_paper": value for name, value in metrics.scores(counts, "paper").items()},
            "f_measure_two_class": metrics.two_class_f_measure(counts),
            "scored_frames": len(self._seen),
            "counts": counts._asdict(),
        }


def _masks_in(folder: Path) -> Path:
    return folder / "masks" if (folder / "masks").is_dir() else folder


def truth_for_masks(folder: Path, groundtruth: Path) -> Truth:
    """The truth in `groundtruth` of the frames that the masks in `folder` were made from."""
    numbers, record = list(numbered_images(_masks_in(folder))), _masks_in(folder).resolve().parent / "run.json"
    if record.exists() and _masks_in(folder).resolve().name == "masks":
        # jbgs numbers its masks from 1, whatever the frames are called.
        with reading(record):
            numbers = json.loads(record.read_bytes()).get("frame_numbers") or numbers
    return open_truth(groundtruth, numbers)


def score_folder(folder: Path, truth: Truth) -> dict[str, Any]:
    """Score a folder of numbered masks. One for each frame pair up in order, and fewer by the frames' numbers."""
    files, tally = numbered_images(_masks_in(folder)), Tally(truth)
    numbers = truth.numbers if len(truth.numbers) not in (0, len(files)) else list(files)
    wanted = {place: files[n] for place, n in enumerate(numbers) if place in truth.frames and n in files}
    read = mask_reader(wanted.values())
    for place, mask in read_ahead((place, read(path)) for place, path in wanted.items()):
        tally.add(place, mask)
    return tally.scores()
