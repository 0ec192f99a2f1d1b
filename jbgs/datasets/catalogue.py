"""Telling which dataset a folder holds."""

import dataclasses
from pathlib import Path

from jbgs.datasets import cdnet
from jbgs.datasets.bmc import BMC
from jbgs.datasets.image_sets import IMAGE_SETS
from jbgs.datasets.lasiesta import LASIESTA
from jbgs.datasets.sbi import SBI
from jbgs.datasets.video import Dataset, Video


def _own_videos(root: Path, _: Path) -> list[Video]:
    top = root.resolve().name
    return [dataclasses.replace(v, category=v.name) if v.category == top else v for v in cdnet.find_videos(root)]


OWN = Dataset(
    title="Labelled videos",
    find=_own_videos,
    how_to_get="Each video needs a folder with input/ and groundtruth/, which hold numbered images.",
)
"""Any videos in CDnet's layout, with or without folders for categories."""


def recognise(root: Path, cache: Path) -> Dataset:
    """The benchmark whose names are under `root`, or else `OWN`."""
    if not root.is_dir():
        return OWN
    # The image sets come last, since they are looked for at any depth.
    for dataset in (cdnet.CDNET, SBI, LASIESTA, BMC, OWN, IMAGE_SETS):
        if any(not dataset.categories or video.category in dataset.categories for video in dataset.find(root, cache)):
            return dataset
    return OWN
