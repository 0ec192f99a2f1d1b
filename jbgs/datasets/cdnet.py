"""CDnet 2014: `<category>/<video>/` with `input/`, `groundtruth/` and `temporalROI.txt`."""

import functools
import re
from pathlib import Path

import numpy as np

from jbgs import metrics
from jbgs.datasets.video import Benchmark, Footage, Labels, Truth, Video, find_folders, truth_by_number
from jbgs.errors import InputError
from jbgs.io.clip import open_clip
from jbgs.io.images import numbered_images, read_grey, reading

_KNOWN = np.isin(range(256), [metrics.STATIC, metrics.SHADOW, metrics.OUTSIDE, metrics.UNKNOWN, metrics.MOTION])


def read_labels(path: Path) -> Labels:
    """A ground-truth image. Grey values that CDnet does not define are not scored, as in its own kit."""
    labels = read_grey(path)
    if labels.dtype != np.uint8 or labels.max() == 1 or (labels.max() < 255 and _KNOWN[labels].mean() < 0.99):
        raise InputError(f"{path}: ground truth must be 8-bit, with 255 for foreground and 0 for background")
    return labels


def _scored_range(path: Path) -> range:
    with reading(path):
        text = path.read_text("utf-8-sig")
    match = re.fullmatch(r"\s*(\d+)[\s,;]+(\d+)[\s,;]*", text.replace('"', ""))
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"{path}: must hold two whole numbers, the first and the last scored frame")
    return range(int(match[1]), int(match[2]) + 1)


def open_truth(folder: Path) -> Truth:
    """The ground truth of a CDnet or SBI video folder, or of a folder of labels."""
    video, labelled = (folder, folder / "groundtruth") if (folder / "groundtruth").is_dir() else (None, folder)
    video = video or (folder.resolve().parent if folder.resolve().name == "groundtruth" else folder)
    labels = numbered_images(labelled)
    has_input = (video / "input").is_dir()
    numbers = list(numbered_images(video / "input") if has_input else range(min(min(labels), 1), max(labels) + 1))
    if (video / "temporalROI.txt").exists():
        scored = _scored_range(video / "temporalROI.txt")
        labels = {number: path for number, path in labels.items() if number in scored}
        # CDnet labels every scored frame; SBI, which is numbered from 0, need not.
        unlabelled = [number for number in numbers if number in scored and number not in labels]
        if unlabelled and numbers[0] > 0:
            raise InputError(f"{labelled}: has no label for frame {unlabelled[0]}, which temporalROI.txt scores")
    return truth_by_number(labelled, numbers, labels, read_labels)


def _open(folder: Path) -> Footage:
    return Footage(open_clip(folder / "input"), open_truth(folder))


def find_videos(root: Path) -> list[Video]:
    folders = find_folders(root.resolve(), 3, lambda p: (p / "input").is_dir() or (p / "groundtruth").is_dir())
    return [Video(folder.name, folder.parent.name, functools.partial(_open, folder)) for folder in folders]


CDNET = Benchmark(
    title="CDnet 2014",
    find=find_videos,
    how_to_get="Download dataset2014.zip from changedetection.net and unpack it, or pass --download.",
    url="http://jacarini.dinf.usherbrooke.ca/static/dataset/dataset2014.zip",
    video_count=53,
    published={
        "badWeather": 0.8337,
        "baseline": 0.8959,
        "cameraJitter": 0.9230,
        "dynamicBackground": 0.6225,
        "intermittentObjectMotion": 0.8231,
        "lowFramerate": 0.6771,
        "nightVideos": 0.5172,
        "PTZ": 0.8000,
        "shadow": 0.8947,
        "thermal": 0.7999,
        "turbulence": 0.8382,
    },
    averages={"overall": (None, 0.7841)},
    published_seconds={
        "highway": (173, 7),
        "blizzard": (783, 125),
        "zoomInZoomOut": (2716, 5),
        "continuousPan": (14221, 37),
    },
)
