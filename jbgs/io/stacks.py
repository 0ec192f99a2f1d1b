"""TIFF stacks and `.npy` arrays, a frame at a time."""

import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Shaped
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from jbgs.errors import InputError


def count_tiff(path: Path) -> int:
    """The number of pages. Refuses a stack that breaks off, or has more than time as a further axis."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        pages = len(tiff.pages)
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
            raise InputError(f"{path}: the stack breaks off after {pages} pages")
        series = tiff.series[0]
        extra = [n for n, axis in zip(series.shape, series.axes, strict=True) if axis not in "YXS" and n > 1]
        if len(extra) > 1:
            raise InputError(f"{path}: has the axes {series.axes}; save one channel and one slice over time")
        if math.prod(extra) > pages:
            raise InputError(f"{path}: lists {pages} of its {extra[0]} frames; save it as BigTIFF")
        return pages


def read_tiff(path: Path) -> Iterator[Shaped[np.ndarray, "height width *channel"]]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        for page in tiff.pages:
            image, layout = page.asarray(), page.keyframe
            assert layout is not None
            if layout.colormap is not None and layout.photometric == tifffile.PHOTOMETRIC.PALETTE:
                image = (layout.colormap.T >> 8).astype(np.uint8)[image]
            elif layout.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.dtype.kind in "bu":
                image = ~image
            yield np.moveaxis(image, 0, -1) if layout.axes == "SYX" else image


def count_npy(path: Path) -> int:
    array = npy.open_memmap(path, "r")
    if array.ndim not in (3, 4):
        raise InputError(f"{path}: has shape {array.shape}, not (frames, height, width[, channels])")
    return len(array)


def read_npy(path: Path) -> Iterator[Shaped[np.ndarray, "height width *channel"]]:
    count = count_npy(path)
    step = max(1, (count << 24) // path.stat().st_size)
    for start in range(0, count, step):
        # Mapped anew for each stretch, so that resident memory stays flat.
        yield from np.array(npy.open_memmap(path, "r")[start : start + step])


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
