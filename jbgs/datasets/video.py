"""The description of a video that every benchmark yields."""

import dataclasses
from collections.abc import Callable, Collection
from pathlib import Path

from jbgs.datasets.truth import Truth
from jbgs.io.clip import Clip


@dataclasses.dataclass(frozen=True)
class Footage:
    """An opened video of a benchmark."""

    clip: Clip
    """The frames to segment."""
    truth: Truth
    training_clip: Clip | None = None
    """The frames to learn from, if they are others."""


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
