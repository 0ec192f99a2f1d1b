"""TIFF files, whose pages may run over time, channels, slices and positions."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from jbgs.errors import InputError
from jbgs.io.parts import BREAKS_OFF, Choice, Part, Stored, one_channel, pick
from jbgs.io.pictures import MAX_PIXELS, Picture, check_pixels, through_palette, to_full_range, upright

_UNNAMED_AXES = "QI"
_MOST_CHANNELS = 8
"""Writers label a plain stack's axis as channels by default. Alone, and longer than this, it is time."""


class _Stack(NamedTuple):
    """Planes of one size. Each is a page, or its offset if it has no page; None if it is missing."""

    axes: list[tuple[str, int]]
    planes: Sequence[Any]
    first: TiffPage


def _in_a_row(first: TiffPage, count: int) -> range:
    """The offsets of the whole planes that follow a first page, as ImageJ and MetaMorph store them."""
    start = first.dataoffsets[0]
    return range(start, first.parent.filehandle.size - first.nbytes + 1, first.nbytes)[:count]


def _stack(series: TiffPageSeries) -> _Stack:
    axes = [(axis, n) for axis, n in zip(series.axes, series.shape, strict=True) if axis not in "YXS" and n > 1]
    first, count = series.keyframe, math.prod(n for _, n in axes)
    in_a_row = series.dataoffset is not None and not series.is_multifile
    return _Stack(axes, _in_a_row(first, count) if in_a_row else series, first)


def _page(tiff: TiffFile, index: int) -> Any:
    """A page with all its tags, or None if they are damaged."""
    with contextlib.suppress(Exception):
        return tiff.pages.get(index)


def _size(page: TiffPage) -> tuple[int, int]:
    return page.imagelength, page.imagewidth


def _stacks(tiff: TiffFile, choice: Choice) -> list[_Stack]:
    """What the file holds, without thumbnails."""
    first, stacks = tiff.pages.first, []
    # The metadata of a file that breaks off may fail to parse; its pages are still there.
    with contextlib.suppress(Exception):
        stacks = [_stack(series) for series in tiff.series]
    described = bool(stacks) and tiff.series[0].kind != "generic"
    if not described and (imagej := tiff.imagej_metadata):
        axes = [(axis, imagej.get(name, 1)) for axis, name in zip("TZC", ("frames", "slices", "channels"), strict=True)]
        axes = [(axis, n) for axis, n in axes if n > 1] or [("I", imagej.get("images", 1))]
        return [_Stack(axes, _in_a_row(first, math.prod(n for _, n in axes)) if first.is_final else [], first)]
    main = max(stacks, key=lambda stack: (len(stack.planes), _size(stack.first)), default=_Stack([], [], first))
    stacks = [stack for stack in stacks if stack.axes or _size(stack.first) == _size(main.first)]
    # A program that appends to a file makes a series of each frame or block, and names no axes.
    appended = all(
        _size(stack.first) == _size(main.first) and "".join(axis for axis, _ in stack.axes) in ("", *_UNNAMED_AXES)
        for stack in stacks
    )
    if stacks and (not appended or choice.series or (described and len(stacks) == 1 and stacks[0].axes)):
        return stacks
    tiff.pages.useframes = False
    pages = [_page(tiff, index) for index in range(len(tiff.pages))]
    pages = [page for page in pages if page is None or _size(page) == _size(main.first)]
    return [_Stack([("I", len(pages))], pages, main.first)]


def _time_axis(axes: list[tuple[str, int]]) -> int | None:
    names = [axis for axis, _ in axes]
    if names == ["C"]:
        return 0 if axes[0][1] > _MOST_CHANNELS else None
    by_preference = [*f"T{_UNNAMED_AXES}Z", *(axis for axis in names if axis != "C")]
    return next((names.index(axis) for axis in by_preference if axis in names), None)


def _chosen(tiff: TiffFile, path: Path, choice: Choice) -> tuple[_Stack, range, int | None]:
    """The stack, the numbers of its planes over time, and the channel that is still to be taken from each.

    Every position and slice counts as a series.
    """
    stacks = _stacks(tiff, choice)
    times = [_time_axis(stack.axes) for stack in stacks]
    others = [
        [i for i, (axis, _) in enumerate(stack.axes) if i != time and axis != "C"]
        for stack, time in zip(stacks, times, strict=True)
    ]
    ends = list(itertools.accumulate(math.prod(s.axes[i][1] for i in o) for s, o in zip(stacks, others, strict=True)))
    names = "".join(axis for axis, _ in stacks[0].axes)
    where = f"{path}, with the axes {names}YX" if names else path
    series = pick(choice.series, ends[-1], "series", where)
    which = next(i for i, end in enumerate(ends) if series < end)
    stack, time, channel = stacks[which], times[which], choice.channel
    series -= ends[which - 1] if which else 0
    start, stride, planes = 0, 1, range(1)
    for i, (axis, n) in reversed(list(enumerate(stack.axes))):
        if i == time:
            planes = range(0, n * stride, stride)
        elif axis == "C":
            start, channel = start + stride * pick(channel, n, "channel", where), None
        else:
            start, series = start + stride * (series % n), series // n
        stride *= n
    return stack, range(start, start + planes.stop, planes.step), channel


def _as_shown(image: np.ndarray, page: TiffPage, raw: bool) -> Picture:
    image = np.moveaxis(image, 0, -1) if page.axes == "SYX" else image
    white = 2**page.bitspersample - 1 if image.dtype.kind == "u" else 1
    if page.photometric == PHOTOMETRIC.SEPARATED and image.shape[2:] >= (4,):
        light = 1 - image[..., :4] / white
        image = light[..., :3] * light[..., 3:] * white
        image = (image.round() if white > 1 else image).astype(page.dtype)
    elif page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        image = np.asarray(Image.frombytes("YCbCr", _size(page)[::-1], image.tobytes()).convert("RGB"))
    elif raw:
        pass
    elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and white <= 255:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        image = through_palette(image.astype(np.uint8), palette.astype(np.uint8), raw)
    else:
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            image = ~image if image.dtype == bool else white - image
        image = to_full_range(image, white, raw)
    return upright(image, page.tags.valueof("Orientation", 1))


def _check_size(page: TiffPage, path: Path) -> None:
    check_pixels(*_size(page), path)
    if page.size > 16 * MAX_PIXELS:
        raise InputError(f"{path}: a page of shape {page.shape} is too large for one frame")


def _load(plane: Any, first: TiffPage, path: Path, channel: int | None, raw: bool) -> Picture:
    page = first if isinstance(plane, int) else plane.keyframe
    _check_size(page, path)
    file = (first if isinstance(plane, int) else plane).parent.filehandle
    with contextlib.ExitStack() as stack:
        # The other files of an OME set are kept closed.
        if file.closed:
            file.open()
            stack.callback(file.close)
        if isinstance(plane, int):
            file.seek(plane)
            image = file.read_array(page.parent.byteorder + np.dtype(page.dtype).char, page.size).reshape(page.shape)
        elif (
            not plane.dataoffsets
            or max(map(sum, zip(plane.dataoffsets, plane.databytecounts, strict=True))) > file.size
        ):
            # Some codecs would fill in what is missing.
            raise EOFError(BREAKS_OFF)
        else:
            image = plane.asarray()
    return one_channel(_as_shown(image, page, raw), channel, path)


def _ends_properly(tiff: TiffFile) -> bool:
    """Whether the last page that could be found says that it is the last."""
    with contextlib.suppress(Exception):
        has_data = bool(_page(tiff, len(tiff.pages) - 1).dataoffsets)
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        return has_data and tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    return False


def _frames(tiff: TiffFile, path: Path, choice: Choice) -> tuple[list[Callable[[], Picture] | None], bool]:
    """A loader for each frame, and whether the file is whole."""
    stack, numbers, channel = _chosen(tiff, path, choice)
    _check_size(stack.first, path)
    planes: list[Any] = []
    with contextlib.suppress(Exception):
        planes.extend(stack.planes[number] for number in numbers)
    whole = len(planes) == len(numbers) and _ends_properly(tiff)
    loaders = [
        None if p is None else functools.partial(_load, p, stack.first, path, channel, choice.raw) for p in planes
    ]
    return list(loaders), whole


def read_tiff_page(path: Path, choice: Choice) -> Picture:
    """The picture of a file that is one frame among many."""
    with TiffFile(path) as tiff:
        first = tiff.pages.first
        if not tiff.pages.is_multipage:
            return _load(first, first, path, choice.channel, choice.raw)
        loaders = _frames(tiff, path, choice)[0]
        if len(loaders) != 1 or loaders[0] is None:
            raise InputError(f"{path}: holds {len(loaders)} frames, not one")
        return loaders[0]()


def open_tiff(path: Path, choice: Choice) -> Part:
    def read() -> Iterator[Stored]:
        with TiffFile(path) as tiff:
            loaders, whole = _frames(tiff, path, choice)
            yield from (Stored(load, fault=None if load else "frames are missing") for load in loaders)
            if not whole:
                yield Stored(None, fault=BREAKS_OFF)

    with TiffFile(path) as tiff:
        count = sum(load is not None for load in _frames(tiff, path, choice)[0])
        members = _members(tiff) - {Path(tiff.filehandle.path)}
    return Part(path, count, read, others=sorted(members))


def _members(tiff: TiffFile) -> set[Path]:
    """The files of the set that OME's or Micro-Manager's metadata describes."""
    sets = (series for series in tiff.series if series.is_multifile) if tiff.is_ome else ()
    return {Path(page.parent.filehandle.path) for series in sets for page in series if page is not None}
