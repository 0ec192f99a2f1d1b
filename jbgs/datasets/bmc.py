"""BMC 2012's real videos: train on the AVI, and score the frames in `color/`."""

import functools
import re
from pathlib import Path

import numpy as np

from jbgs import metrics
from jbgs.datasets.video import Benchmark, Footage, Labels, Video, find_folders, truth_by_number
from jbgs.io.clip import clip_of_images, open_clip
from jbgs.io.images import numbered_images, read_mask

_NAMES = [f"Video_{n:03d}" for n in range(1, 10)]


def read_labels(path: Path) -> Labels:
    return read_mask(path) * np.uint8(metrics.MOTION)


def _open(folder: Path) -> Footage:
    frames, labelled = numbered_images(folder / "color", "img"), folder / "private_truth"
    truth = truth_by_number(labelled, frames, numbered_images(labelled, "mask"), read_labels)
    clip = clip_of_images(str(folder / "color"), list(frames.values()))
    return Footage(clip, truth, open_clip(folder / f"{folder.name}.avi"))


def find_videos(root: Path) -> list[Video]:
    folders = find_folders(
        root.resolve(), 3, lambda p: bool(re.fullmatch(r"Video_\d+", p.name)) and not (p / p.name).is_dir()
    )
    return [Video(folder.name, folder.name, functools.partial(_open, folder)) for folder in folders]


BMC = Benchmark(
    title="BMC 2012",
    find=find_videos,
    how_to_get="Download the nine real videos from http://backgroundmodelschallenge.eu/ into one folder.",
    video_count=9,
    published=dict(zip(_NAMES, [0.81, 0.72, 0.78, 0.78, 0.60, 0.73, 0.32, 0.84, 0.77], strict=True)),
    published_two_class=dict(
        zip([*_NAMES, "overall"], [0.90, 0.86, 0.89, 0.89, 0.80, 0.87, 0.51, 0.92, 0.89, 0.84], strict=True)
    ),
    averages={"overall": (None, 0.71)},
    published_seconds={"Video_009": (197, 578)},
)
