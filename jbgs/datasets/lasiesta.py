"""LASIESTA: `<ID>/<ID>-<n>.bmp`, with colour masks in `<ID>-GT/` beside it."""

import functools
import re
from pathlib import Path

import numpy as np

from jbgs import metrics
from jbgs.datasets.labels import Labels
from jbgs.datasets.truth import label_places, truth_of_files
from jbgs.datasets.video import Benchmark, Footage, Video, find_folders
from jbgs.io.clip import check_frame, clip_of_images
from jbgs.io.folders import numbered_images
from jbgs.io.images import read_image

_FIXED_CAMERA = {
    "ISI": 0.91, "ICA": 0.88, "IOC": 0.91, "IIL": 0.81, "IMB": 0.92,
    "IBS": 0.79, "OCL": 0.94, "ORA": 0.80, "OSN": 0.82, "OSU": 0.91,
}  # fmt: skip


def read_labels(path: Path) -> Labels:
    """Black is background and a colour is an object. White (stopped) and grey (unsure) are not scored."""
    image = check_frame(read_image(path), str(path))
    high, low = image.max(axis=2), image.min(axis=2)
    return np.select([high == 0, high > low], [metrics.STATIC, metrics.MOTION], metrics.UNKNOWN).astype(np.uint8)


def _open(folder: Path) -> Footage:
    frames = numbered_images(folder)
    labelled = folder.with_name(f"{folder.name}_GT")
    labelled = labelled if labelled.is_dir() else folder.with_name(f"{folder.name}-GT")
    labels = numbered_images(labelled)
    truth = truth_of_files(labelled, labels, label_places(labels, list(frames)), read=read_labels)
    return Footage(clip_of_images(str(folder), list(frames.values())), truth)


def _is_video(folder: Path) -> bool:
    return bool(re.fullmatch(r"[IO]_[A-Z]{2}_\d+", folder.name)) and not (folder / folder.name).is_dir()


def find_videos(root: Path) -> list[Video]:
    """The videos under `root`. `I_SI_01` is of the category `ISI`."""
    folders = find_folders(root.resolve(), 3, _is_video)
    return [Video(p.name, p.name[:4].replace("_", ""), functools.partial(_open, p)) for p in folders]


LASIESTA = Benchmark(
    title="LASIESTA",
    find=find_videos,
    how_to_get="Download the sequences from https://www.gti.ssr.upm.es/data/ and unpack them into one folder.",
    video_count=48,
    published=_FIXED_CAMERA | {"IMC": 0.83, "ISM": 0.79, "OMC": 0.86, "OSM": 0.89},
    averages={"fixed camera": (_FIXED_CAMERA.keys(), 0.87), "overall": (None, 0.86)},
)
