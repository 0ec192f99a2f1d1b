"""What a report shows of a stream of unknown length, in bounded memory."""

from collections.abc import Callable

import numpy as np

from jbgs.report.summary import SAMPLES, Summary

_POINTS = 4096


class Digest:
    """Keeps a curve and sample frames. Whenever either is full, it keeps half, and takes half as many from then on."""

    def __init__(self) -> None:
        self.frames = 0
        self._shares, self._looks, self._stretch = np.zeros(_POINTS), np.zeros(_POINTS, int), 1
        self._samples: list[tuple[int, dict[str, np.ndarray]]] = []
        self._spacing = 1

    def add(self, position: int, share: float, look: int, sample: Callable[[], dict[str, np.ndarray]]) -> None:
        """A frame's place, its share of foreground, its look, and how to get its pictures."""
        if self.frames == _POINTS * self._stretch:
            self._shares = np.append(self._shares.reshape(-1, 2).max(axis=1), np.zeros(_POINTS // 2))
            self._looks, self._stretch = np.tile(self._looks[::2], 2), 2 * self._stretch
        point, self.frames = self.frames // self._stretch, self.frames + 1
        self._shares[point], self._looks[point] = max(self._shares[point], share), look
        if self.frames % self._spacing == 0:
            self._samples.append((position, sample()))
        if len(self._samples) > SAMPLES + 1:
            self._samples, self._spacing = self._samples[1::2], 2 * self._spacing

    def summary(self) -> Summary:
        points = -(-self.frames // self._stretch)
        title = (
            "Foreground share by frame" if self._stretch == 1 else f"Peak foreground share by {self._stretch} frames"
        )
        curves = {title: {"share": self._shares[:points]}}
        return Summary(samples=dict(self._samples), curves=curves, look_by_frame=self._looks[:points].tolist())
