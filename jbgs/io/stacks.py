"""`.npy` arrays, a frame at a time."""

import functools
import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Shaped
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from jbgs.errors import InputError
from jbgs.io.parts import BREAKS_OFF, Choice, Part, Stored, one_channel
from jbgs.io.pictures import check_pixels

_STRETCH_BYTES = 16 << 20


def open_npy(path: Path, choice: Choice) -> Part:
    """An array of frames, or of one frame."""
    with path.open("rb") as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        (stored, by_columns, dtype), offset = read_header(file), file.tell()
    if dtype.kind not in "buif" or len(stored) not in (2, 3, 4) or 0 in stored:
        raise InputError(f"{path}: holds {dtype} of shape {stored}, not numbers as (frames, height, width[, channels])")
    count, *shape = (1, *stored) if len(stored) == 2 or stored[2:] in ((1,), (3,), (4,)) else stored
    check_pixels(shape[0], shape[1], path)
    frame_bytes = math.prod(shape) * dtype.itemsize
    there = min(count, (path.stat().st_size - offset) // frame_bytes)
    # Stored by columns, each frame is spread over the whole file, so several are gathered at once.
    length = max(1, _STRETCH_BYTES // frame_bytes) if by_columns else 1

    def read() -> Iterator[Stored]:
        @functools.lru_cache(1)
        def stretch(start: int) -> np.ndarray:
            if not by_columns:
                return np.fromfile(path, dtype, math.prod(shape), offset=offset + start * frame_bytes).reshape(
                    1, *shape
                )
            # Mapped anew each time, so that resident memory stays flat.
            return np.array(np.memmap(path, dtype, "r", offset, (count, *shape), "F")[start : start + length])

        def load(index: int) -> np.ndarray:
            return one_channel(stretch(index - index % length)[index % length], choice.channel, path)

        yield from (Stored(functools.partial(load, index)) for index in range(there))
        if there < count:
            yield Stored(None, fault=BREAKS_OFF)

    return Part(path, there, read)


class NpyWriter:
    """An `.npy` file that grows along its first axis. With `keep`, it goes on after that many rows."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: DTypeLike, keep: int = 0) -> None:
        self._shape, self._dtype, self._rows = shape, np.dtype(dtype), keep
        self._file = path.open("r+b" if keep else "wb")
        self._file.seek(len(self._header()) + keep * math.prod(shape) * self._dtype.itemsize)
        self._file.truncate()

    def _header(self) -> bytes:
        # NumPy pads the header so that its length does not depend on the number of rows.
        header = io.BytesIO()
        fields = {"descr": self._dtype.str, "fortran_order": False, "shape": (self._rows, *self._shape)}
        npy.write_array_header_1_0(header, fields)
        return header.getvalue()

    def write(self, rows: Shaped[np.ndarray, "rows ..."]) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).data)
        self._file.flush()
        self._rows += len(rows)

    def close(self) -> None:
        with self._file:
            self._file.seek(0)
            self._file.write(self._header())
