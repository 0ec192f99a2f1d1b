"""SBI 2015: CDnet's layout without categories, and numbered from 0."""

import dataclasses
from pathlib import Path

from jbgs.datasets import cdnet
from jbgs.datasets.video import Dataset, Video


def find_videos(root: Path) -> list[Video]:
    """The videos under `root`. Each is a category of its own."""
    return [dataclasses.replace(video, category=video.name) for video in cdnet.find_videos(root)]


SBI = Dataset(
    title="SBI 2015",
    find=lambda root, _: find_videos(root),
    how_to_get="Get Maddalena and Petrosino's SBI 2015 with the masks of Wang, Luo and Jodoin: "
    "<video>/input/ and <video>/groundtruth/.",
    video_count=14,
    categories=(
        "Board", "Candela_m1.10", "CAVIAR1", "CAVIAR2", "CaVignal", "Foliage", "HallAndMonitor", "HighwayI",
        "HighwayII", "HumanBody2", "IBMtest2", "PeopleAndFoliage", "Snellen", "Toscana",
    ),
)  # fmt: skip
