"""Frames kept for training: in memory while they are few, and on disk beyond."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

MEMORY_BYTES = 512 << 20


class FrameStore:
    """Random access to frames of one shape and type."""

    def __init__(self, frames: Iterable[Shaped[np.ndarray, "..."]], folder: Path | None = None) -> None:
        # Read, not mapped, so that frames on disk never count as resident memory.
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES, dir=str(folder) if folder else None)  # noqa: SIM115
        self._length = 0
        for frame in frames:
            self.frame_shape, self._dtype, self.frame_bytes = frame.shape, frame.dtype, frame.nbytes
            self._file.write(frame.tobytes())
            self._length += 1

    def __len__(self) -> int:
        return self._length

    @property
    def nbytes(self) -> int:
        return self._length * self.frame_bytes

    def take(self, numbers: Iterable[int]) -> Shaped[np.ndarray, "frame ..."]:
        numbers = list(numbers)
        frames = np.empty((len(numbers), *self.frame_shape), self._dtype)
        for frame, number in zip(frames, numbers, strict=True):
            self._file.seek(int(number) * frame.nbytes)
            self._file.readinto(frame.data)
        return frames

    def close(self) -> None:
        self._file.close()
