"""How likely a blob is to turn up somewhere by chance, as rain and noise do."""

import numpy as np
from jaxtyping import Float, Int

_MEMORY = 10
"""Frames over which new blobs are averaged."""
_CLASSES = 40
Areas = Float[np.ndarray, " blob"]


def _classes(areas: Areas) -> Int[np.ndarray, " blob"]:
    return np.log2(areas).astype(int)


def _alike(areas: Areas) -> Float[np.ndarray, " class"]:
    """For each doubling of the area, the number of blobs in it or next to it."""
    return np.convolve(np.bincount(_classes(areas), minlength=_CLASSES), np.ones(3), "same")


class Clutter:
    """Learns how many new blobs of each area a frame brings."""

    def __init__(self, pixels: int) -> None:
        self._pixels, self._arrivals = pixels, np.zeros(_CLASSES)

    def add(self, new: Areas) -> None:
        """The blobs of a frame that continue no track."""
        self._arrivals += ((_alike(new) if len(new) else 0) - self._arrivals) / _MEMORY

    @property
    def is_busy(self) -> bool:
        """Whether more new blobs have come lately than one object would explain. Each counts in three classes."""
        return bool(self._arrivals.sum() > 3 / _MEMORY)

    def chance(
        self, areas: Areas, distances: Float[np.ndarray, " blob"], among: np.ndarray | None = None
    ) -> np.ndarray:
        """How many new blobs like these a frame brings within these distances of a point.

        `among` has the areas of the whole frame. The others in it then count as well, in case rain has just begun.
        """
        counts = self._arrivals if among is None else np.maximum(self._arrivals, _alike(among) - 1)
        return counts[_classes(areas)] * np.pi * (1 + distances**2) / self._pixels
