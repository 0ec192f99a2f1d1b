"""What every dataset's layout yields: videos, each with its frames and its truth."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from jbgs.datasets.truth import Truth
from jbgs.errors import InputError
from jbgs.io.clip import Clip
from jbgs.io.workspace import fingerprint


@dataclasses.dataclass(frozen=True)
class Footage:
    """An opened video."""

    clip: Clip
    """The frames to segment."""
    truth: Truth
    """Their labels."""
    training_clip: Clip | None = None
    """The frames to learn from, if they are others."""


@dataclasses.dataclass(frozen=True)
class Video:
    """A video that has been found, but not yet opened."""

    name: str
    """No other video of the dataset has it."""
    category: str
    """The video's own name, if the dataset has no categories."""
    open: Callable[[], Footage]
    """Called only when the video's turn comes, so that a broken one stops no other."""
    sources: tuple[Path, ...]
    """The files and folders that it is read from."""

    @property
    def place(self) -> Path:
        """Its folder in a tree of results."""
        return Path(self.name) if self.category == self.name else Path(self.category, self.name)


@dataclasses.dataclass(frozen=True)
class Dataset:
    """How the videos of a benchmark are laid out, and how their scores are averaged."""

    title: str
    """The name in tables and messages."""
    find: Callable[[Path, Path], list[Video]]
    """The videos under a folder. The second argument is a folder for files that must be converted first."""
    how_to_get: str
    """What to tell a user who has no copy."""
    video_count: int | None = None
    """How many videos the whole dataset has. With fewer, a table is marked as partial."""
    categories: Collection[str] = ()
    """The names by which a copy is recognised."""
    averages: Mapping[str, Collection[str] | None] = dataclasses.field(default_factory=lambda: {"overall": None})
    """By name: the categories to average, or None for all."""
    url: str | None = None
    """A zip archive for `--download`."""

    def videos(self, root: Path, cache: Path) -> list[Video]:
        """The videos under `root`. There is at least one."""
        videos = self.find(root, cache) if root.is_dir() else []
        if not videos:
            raise InputError(f"{root}: holds nothing of {self.title}. {self.how_to_get}")
        names = [video.name for video in videos]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"{root}: holds two videos named {twice}; give the folder of one dataset")
        return videos


def stamp(sources: Sequence[Path]) -> str:
    """A name that changes when any of these files, or any file in these folders, does. None of them is read."""
    files = (file for x in map(Path.resolve, sources) for file in (sorted(x.glob("[!.]*")) if x.is_dir() else [x]))
    found = ((str(file), file.stat()) for file in files if file.exists())
    return fingerprint([(name, status.st_size, status.st_mtime_ns) for name, status in found])


def find_folders(root: Path, depth: int, is_video: Callable[[Path], bool]) -> list[Path]:
    """The video folders at most `depth` levels under `root`, or `root` itself."""
    if is_video(root):
        return [root]
    children = sorted(p for p in root.iterdir() if p.is_dir() and not p.name.startswith((".", "__"))) if depth else []
    return [folder for child in children for folder in find_folders(child, depth - 1, is_video)]
