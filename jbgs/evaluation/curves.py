"""Precision-recall curves: what each threshold on the pixels' scores would give, by CDnet's rule."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from jbgs.datasets.labels import Labels
from jbgs.metrics import MOTION, SHADOW

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Histogram = Int[np.ndarray, "2 bin"]
"""Of background and of object pixels: how many exceed none of the thresholds, one of them, and so on."""
THRESHOLDS = [2.0**octave * (1 + step / 8) for octave in range(-8, 8) for step in range(8)]
_MOST_NAMED = 14
"""A legend of more videos would not fit in its panel."""
_BINS = len(THRESHOLDS) + 1
_FIRST_BITS = np.float32(THRESHOLDS[0]).view(np.int32)


def histogram(score: Float[np.ndarray, "height width"], labels: Labels) -> Histogram:
    """The histogram of one frame."""
    # The thresholds are the float32 numbers with three bits of mantissa, so a score's leading bits are its bin.
    bits = np.fmax(score, 0, dtype=np.float32).view(np.int32).clip(0)
    bins = (((bits - _FIRST_BITS - 1) >> 20) + 1).clip(0, _BINS - 1)
    return np.stack([np.bincount(bins[kind], minlength=_BINS) for kind in (labels <= SHADOW, labels == MOTION)])


def curve(counts: Histogram) -> list[tuple[float, float, float]]:
    """Threshold, precision and recall, for each threshold that some pixel exceeds."""
    wrong, right = (counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1))[:, :-1].tolist()
    objects = max(int(counts[1].sum()), 1)
    return [(t, tp / (tp + fp), tp / objects) for t, fp, tp in zip(THRESHOLDS, wrong, right, strict=True) if tp + fp]


def figure(videos: Mapping[str, Mapping[str, Any]]) -> "Figure":
    """A panel for each category, with each video's curve, and a dot for its finished masks."""
    from matplotlib.figure import Figure

    # Videos without a category share a panel.
    panels = {name: "" if video["category"] == name else video["category"] for name, video in videos.items()}
    categories = list(dict.fromkeys(panels.values()))
    columns = min(len(categories), 4)
    rows = math.ceil(len(categories) / columns)
    drawing = Figure((4 * columns, 4 * rows), layout="constrained")
    for number, category in enumerate(categories, 1):
        axis = drawing.add_subplot(rows, columns, number, xlabel="recall", ylabel="precision")
        axis.set(xlim=(0, 1.02), ylim=(0, 1.02))
        axis.set_title(category, parse_math=False)
        lines = {}
        for name, video in videos.items():
            if panels[name] == category:
                _, precision, recall = np.reshape(video["curve"], (-1, 3)).T
                (lines[name],) = axis.plot(recall, precision, linewidth=1)
                axis.plot(video["recall"], video["precision"], "o", color=lines[name].get_color())
        if len(lines) <= _MOST_NAMED:
            for text in axis.legend(lines.values(), lines, loc="lower left", fontsize="x-small").get_texts():
                text.set_parse_math(False)
    return drawing
