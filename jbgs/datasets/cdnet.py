"""CDnet 2014: `<category>/<video>/` with `input/`, `groundtruth/` and `temporalROI.txt`."""

import contextlib
import functools
import re
from collections.abc import Sequence
from pathlib import Path

from jbgs.datasets.truth import Truth, label_places, truth_of_files
from jbgs.datasets.video import Dataset, Footage, Video, find_folders
from jbgs.errors import InputError
from jbgs.io.folders import numbered_images
from jbgs.io.opening import clip_of_images
from jbgs.io.parts import reading


def _scored_range(path: Path) -> range:
    with reading(path):
        text = path.read_text("utf-8-sig")
    match = re.fullmatch(r"\s*(\d+)[\s,;]+(\d+)[\s,;]*", text.replace('"', ""))
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"{path}: must hold two whole numbers, the first and the last scored frame")
    return range(int(match[1]), int(match[2]) + 1)


def holds_labels(folder: Path) -> bool:
    """Whether this is the ground truth of one video, and not a dataset's folder."""
    if (folder / "groundtruth").is_dir() or not folder.is_dir():
        return True
    with contextlib.suppress(InputError):
        return bool(numbered_images(folder)) and not find_videos(folder)
    return False


def _video_folder(folder: Path) -> Path:
    """The folder that would hold `input/` and `temporalROI.txt`, given itself or its `groundtruth/`."""
    is_inner = folder.resolve().name == "groundtruth" and not (folder / "groundtruth").is_dir()
    return folder.resolve().parent if is_inner else folder


def open_truth(folder: Path, numbers: Sequence[int] | None = None, kept: slice = slice(None)) -> Truth:
    """The ground truth in a CDnet or SBI video folder, or in a folder of numbered labels.

    Args:
        folder: Either of these.
        numbers: The frames' own numbers, in order. By default they are those in the video's `input/`.
        kept: The part of these frames that is segmented.
    """
    video, labelled = _video_folder(folder), folder / "groundtruth" if (folder / "groundtruth").is_dir() else folder
    labels = numbered_images(labelled)
    if (video / "input").is_dir():
        # The labels go by the numbers in `input/`, also when the frames come from a copy, such as a video file.
        own = list(numbered_images(video / "input"))
        numbers = own if numbers is None or len(numbers) == len(own) else numbers
    numbers = numbers or range(1, max(labels) + 1 + (0 in labels))
    places = label_places(labels, numbers)
    if (video / "temporalROI.txt").exists():
        scored = _scored_range(video / "temporalROI.txt")
        labels = {number: path for number, path in labels.items() if number in scored}
        unlabelled = [number for number in places if number in scored and number not in labels]
        # CDnet labels every scored frame, so a few gaps or a missing end mean lost files. Labels that are scattered
        # are meant so, and SBI, which is numbered from 0, has gaps too.
        is_scattered = len(labels) < 2 or len(labels) <= min(len(unlabelled), max(labels) - min(labels))
        if unlabelled and not is_scattered and min(places) > 0:
            raise InputError(f"{labelled}: has no label for frame {unlabelled[0]}, which temporalROI.txt scores")
    return truth_of_files(labelled, labels, places, kept)


def _open(folder: Path) -> Footage:
    frames = numbered_images(folder / "input")
    return Footage(clip_of_images(str(folder / "input"), list(frames.values())), open_truth(folder, list(frames)))


def find_videos(root: Path) -> list[Video]:
    """The videos under `root`. The folder above each is its category."""
    folders = find_folders(root.resolve(), 3, lambda p: (p / "input").is_dir() or (p / "groundtruth").is_dir())
    return [
        Video(
            p.name, p.parent.name, functools.partial(_open, p), (p / "input", p / "groundtruth", p / "temporalROI.txt")
        )
        for p in folders
    ]


CDNET = Dataset(
    title="CDnet 2014",
    find=lambda root, _: find_videos(root),
    how_to_get="Download dataset2014.zip from changedetection.net and unpack it, or pass --download.",
    url="http://jacarini.dinf.usherbrooke.ca/static/dataset/dataset2014.zip",
    video_count=53,
    categories=(
        "badWeather", "baseline", "cameraJitter", "dynamicBackground", "intermittentObjectMotion", "lowFramerate",
        "nightVideos", "PTZ", "shadow", "thermal", "turbulence",
    ),
)  # fmt: skip
