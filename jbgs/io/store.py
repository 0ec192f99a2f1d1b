"""Frames kept for training: in memory while they are few, on disk beyond, and thinned evenly past a limit."""

import math
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

MEMORY_BYTES = 512 << 20
DISK_BYTES = 16 << 30


class FrameStore:
    """Random access to at most `capacity` of about `count` frames, evenly spaced and in order."""

    def __init__(
        self,
        frames: Iterable[UInt8[np.ndarray, "height width channel"]],
        count: int,
        capacity: int,
        folder: Path | None = None,
    ) -> None:
        # Read, not mapped, so that frames on disk never count as resident memory.
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES, dir=folder)  # noqa: SIM115
        self._length = 0
        for index, frame in enumerate(frames):
            self.frame_shape = frame.shape
            kept = min(capacity, DISK_BYTES // frame.nbytes)
            if index * kept >= self._length * count:
                self._file.write(frame.data)
                self._length += 1

    def __len__(self) -> int:
        return self._length

    @property
    def nbytes(self) -> int:
        return self._length * math.prod(self.frame_shape)

    def take(self, numbers: Iterable[int]) -> UInt8[np.ndarray, "frame height width channel"]:
        numbers = list(numbers)
        frames = np.empty((len(numbers), *self.frame_shape), np.uint8)
        for frame, number in zip(frames, numbers, strict=True):
            self._file.seek(int(number) * frame.nbytes)
            self._file.readinto(frame.data)
        return frames

    def close(self) -> None:
        self._file.close()
