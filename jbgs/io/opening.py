"""Opening a clip, from any kind of input."""

import itertools
import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.folders import check_one_sequence
from jbgs.io.images import still
from jbgs.io.parts import Choice
from jbgs.io.sources import array_part, file_parts, find_files

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Iterable[ArrayLike]


def clip_of_images(name: str, files: Sequence[Path]) -> Clip:
    """Exactly these files, each one frame."""
    check_one_sequence(files)
    return Clip(name, [still(path, Choice()) for path in files])


def _as_paths(source: Source) -> tuple[list[Path], Iterable]:
    """The paths that a source names, or else its frames."""
    if isinstance(source, str | os.PathLike):
        return [Path(source)], ()
    if hasattr(source, "shape"):
        return [], source
    items: Iterator = iter(source)
    head = list(itertools.islice(items, 1))
    if head and isinstance(head[0], str | os.PathLike):
        return [Path(item) for item in (*head, *items)], ()
    return [], itertools.chain(head, items)


def open_clip(
    source: Source | Clip,
    *,
    start: int | None = None,
    end: int | None = None,
    step: int | None = None,
    series: int | None = None,
    channel: int | None = None,
    raw: bool = False,
    name: str | None = None,
) -> Clip:
    """Open a recording. Frames, series and channels are numbered from 1.

    Args:
        source: A video, image, TIFF stack, `.npy` file or folder, a list of these, an array or an iterable of frames.
            Several files are one recording.
        start: The first frame to use.
        end: The last frame to use.
        step: Use one frame in this many.
        series: The position or slice of a TIFF that has several.
        channel: The channel of a TIFF that has several, or one colour of any input.
        raw: The values are measurements, such as photon counts, so a file's display table is ignored.
        name: What messages call the clip.
    """
    given = {"start": start, "end": end, "step": step, "series": series, "channel": channel}
    for option, value in given.items():
        if value is not None and not (isinstance(value, numbers.Integral) and value >= 1):
            raise InputError(f"{option}: must be a whole number from 1 up, not {value!r}")
    if start and end and end < start:
        raise InputError(f"end: frame {end} is before the start, frame {start}")
    if isinstance(source, Clip):
        if any(given.values()):
            raise InputError(f"{source.name}: is already open; give {', '.join(given)} to open_clip")
        return source
    choice, kept = Choice(series, channel, raw), slice((start or 1) - 1, end, step or 1)
    paths, frames = _as_paths(source)
    if not paths:
        name = name or "the input"
        return Clip(name, [array_part(frames, name, choice)], kept, choice)
    files, left_out = find_files(paths)
    name = name or str(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
    return Clip(name, file_parts(files, choice), kept, choice, left_out)
