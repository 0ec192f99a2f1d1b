"""The description of a video that every benchmark yields."""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.workspace import checksum, fingerprint

Labels = UInt8[np.ndarray, "height width"]
"""In the grey values of `jbgs.metrics`."""


@dataclasses.dataclass(frozen=True)
class Truth:
    name: str
    frames: Collection[int]
    """The scored frames, from 0."""
    read: Callable[[int], Labels]
    files: Collection[Path]

    def digest(self) -> str:
        return fingerprint(list(self.frames), [checksum(path) for path in self.files])


def truth_of_files(folder: Path, files: dict[int, Path], read: Callable[[Path], Labels]) -> Truth:
    if not files:
        raise InputError(f"{folder}: holds no labels for the frames")
    return Truth(str(folder), files.keys(), lambda index: read(files[index]), files.values())


def truth_by_number(
    folder: Path, frame_numbers: Iterable[int], labels: dict[int, Path], read: Callable[[Path], Labels]
) -> Truth:
    """Pair frames and labels by the numbers in their names."""
    places = {number: index for index, number in enumerate(frame_numbers)}
    if orphans := sorted(labels.keys() - places.keys()):
        raise InputError(f"{labels[orphans[0]]}: labels a frame that is missing")
    return truth_of_files(folder, {places[number]: path for number, path in labels.items()}, read)


@dataclasses.dataclass(frozen=True)
class Footage:
    clip: Clip
    truth: Truth
    training_clip: Clip | None = None


@dataclasses.dataclass(frozen=True)
class Video:
    name: str
    category: str
    open: Callable[[], Footage]
    """Called only when the video's turn comes, so that a broken one stops no other."""


@dataclasses.dataclass(frozen=True)
class Benchmark:
    title: str
    find: Callable[[Path], list[Video]]
    how_to_get: str
    video_count: int
    published: dict[str, float]
    """The paper's F by category, by the paper's rule."""
    averages: dict[str, tuple[Collection[str] | None, float | None]]
    """By name: the categories to average, None for all, and the paper's figure."""
    published_two_class: dict[str, float] = dataclasses.field(default_factory=dict)
    published_seconds: dict[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    """Table 5, by video: training, and masks."""
    url: str | None = None


def find_folders(root: Path, depth: int, is_video: Callable[[Path], bool]) -> list[Path]:
    """The video folders at most `depth` levels under `root`, or `root` itself."""
    if is_video(root):
        return [root]
    children = sorted(p for p in root.iterdir() if p.is_dir() and not p.name.startswith((".", "__"))) if depth else []
    return [folder for child in children for folder in find_folders(child, depth - 1, is_video)]
