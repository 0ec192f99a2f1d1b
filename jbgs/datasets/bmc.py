"""BMC 2012's real videos: train on the AVI, and score the frames in `color/`."""

import functools
import re
from pathlib import Path

from jbgs.datasets.truth import label_places, truth_of_files
from jbgs.datasets.video import Dataset, Footage, Video, find_folders
from jbgs.io.folders import numbered_images
from jbgs.io.opening import clip_of_images, open_clip


def _open(folder: Path) -> Footage:
    frames, labels = numbered_images(folder / "color", "img"), numbered_images(folder / "private_truth", "mask")
    truth = truth_of_files(folder / "private_truth", labels, label_places(labels, list(frames)))
    clip = clip_of_images(str(folder / "color"), list(frames.values()))
    return Footage(clip, truth, open_clip(folder / f"{folder.name}.avi"))


def find_videos(root: Path) -> list[Video]:
    """The videos under `root`. Each is a category of its own."""
    folders = find_folders(
        root.resolve(), 3, lambda p: bool(re.fullmatch(r"Video_\d+", p.name)) and not (p / p.name).is_dir()
    )
    return [
        Video(p.name, p.name, functools.partial(_open, p), (p / "color", p / "private_truth", p / f"{p.name}.avi"))
        for p in folders
    ]


BMC = Dataset(
    title="BMC 2012",
    find=lambda root, _: find_videos(root),
    how_to_get="Download the nine real videos from http://backgroundmodelschallenge.eu/ into one folder.",
    video_count=9,
    categories=[f"Video_{n:03d}" for n in range(1, 10)],
)
