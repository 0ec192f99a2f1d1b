"""Scoring masks against ground truth, on the host."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool

from jbgs import metrics
from jbgs.datasets.video import Truth
from jbgs.errors import InputError
from jbgs.io.images import numbered_images, read_mask
from jbgs.pipeline.overlap import read_ahead

_confusion = jax.jit(lambda mask, labels: jax.numpy.stack(metrics.confusion(mask, labels)))


class Tally:
    """Confusion counts over the labelled frames of one video."""

    def __init__(self, truth: Truth) -> None:
        self.truth, self._seen = truth, set[int]()
        self._counts = np.zeros(len(metrics.Counts._fields), np.int64)

    def add(self, index: int, mask: Bool[np.ndarray, "height width"]) -> None:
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


def score_folder(folder: Path, truth: Truth) -> dict[str, Any]:
    """Score a folder of masks that are numbered from 1, or from 0 if there is such a mask."""
    files, tally = numbered_images(folder / "masks" if (folder / "masks").is_dir() else folder), Tally(truth)
    first = min(min(files), 1)
    wanted = ((number - first, read_mask(path)) for number, path in files.items() if number - first in truth.frames)
    for index, mask in read_ahead(wanted):
        tally.add(index, mask)
    return tally.scores()
