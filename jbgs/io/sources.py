"""From paths and arrays to the parts of a recording."""

import functools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jbgs.errors import InputError
from jbgs.io.folders import (
    IMAGE_SUFFIXES,
    TIFF_SUFFIXES,
    NoRecordingError,
    as_meant,
    in_order,
    recording_files,
    visible,
)
from jbgs.io.images import open_image, still
from jbgs.io.parts import Choice, Part, Stored, UnreadableError, one_channel, pick, reading
from jbgs.io.stacks import open_npy
from jbgs.io.workspace import PRIVATE


def array_part(source: Iterable[ArrayLike], name: str, choice: Choice) -> Part:
    # An iterator can be read only once, and may reuse one buffer for all its frames.
    frames = np.asarray(source) if hasattr(source, "shape") else [np.array(x) for x in source]
    pick(choice.series, 1, "series", name)
    return Part(
        None, len(frames), lambda: (Stored(functools.partial(one_channel, x, choice.channel, name)) for x in frames)
    )


def _open_file(path: Path, choice: Choice) -> Part:
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in TIFF_SUFFIXES:
            from jbgs.io.tiff import open_tiff

            return open_tiff(path, choice)
        pick(choice.series, 1, "series", path)
        if suffix == ".npy":
            return open_npy(path, choice)
        if suffix in IMAGE_SUFFIXES:
            return open_image(path, choice)
        from jbgs.io.video import open_video

        return open_video(path, choice)


def _open_one_of_many(path: Path, choice: Choice) -> Part:
    try:
        return _open_file(path, choice)
    except UnreadableError as error:
        lost = [Stored(None, fault=error.cause)]
        return Part(path, 0, lambda: lost)


def _are_stills(files: Sequence[Path], choice: Choice) -> bool:
    """Whether each file is one frame. Of what may be thousands, only the largest is opened to tell."""
    if not all(path.suffix.lower() in IMAGE_SUFFIXES for path in files):
        return False
    with reading(files[0].parent):
        largest = _open_one_of_many(max(files, key=lambda path: path.stat().st_size), choice)
    return largest.count <= 1 and not largest.others


def file_parts(files: Sequence[Path], choice: Choice) -> list[Part]:
    if len(files) == 1:
        return [_open_file(files[0], choice)]
    if _are_stills(files, choice):
        return [still(path, choice) for path in files]
    parts, covered = [], set[Path]()
    for path in files:
        if path.resolve() not in covered:
            parts.append(_open_one_of_many(path, choice))
            covered.update(parts[-1].others)
    return parts


def find_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files that paths stand for, and those that folders hold besides."""
    files, left_out = [], []
    for path in as_meant(paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        with reading(path):
            folder = path / "input" if (path / "input").is_dir() else path
            found, strays = recording_files(folder) if path.is_dir() else ([path], [])
        files += found
        left_out += strays
    return files, left_out


def _recordings_in(folder: Path, skip: Collection[Path]) -> list[Path]:
    """Each video or stack of a folder, and the folder itself if it has frames. If it has none, those of its folders."""
    if (folder / "input").is_dir():
        return [folder]
    try:
        files, others = recording_files(folder)
        stacks = [path for path in others if path.suffix.lower() not in IMAGE_SUFFIXES]
        if not _are_stills(files, Choice()):
            return in_order(files + stacks)
        if len(files) > 1 or stacks:
            return [folder, *in_order(stacks)]
    except NoRecordingError:
        pass
    except (InputError, OSError):
        # To open it will name the fault.
        return [folder]
    # Below earlier results lie their masks.
    inner = [] if (folder / PRIVATE / "job").is_dir() else in_order(x for x in visible(folder) if x.is_dir())
    skip = {*skip, folder.resolve()}
    return [found for path in inner if path.resolve() not in skip for found in _recordings_in(path, skip)]


def separate_recordings(paths: Sequence[Path], skip: Collection[Path] = ()) -> list[Path]:
    """The recordings that paths stand for when each is taken by itself. Inner folders in `skip` are passed over."""
    found: dict[Path, Path] = {}
    for path in paths:
        for recording in (path.is_dir() and _recordings_in(path, skip)) or [path]:
            found.setdefault(recording.resolve(), recording)
    return list(found.values())
