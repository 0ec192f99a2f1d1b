"""LASIESTA: `<ID>/<ID>-<n>.bmp`, with colour masks in `<ID>-GT/` beside it."""

import functools
import re
from pathlib import Path

import numpy as np

from jbgs import metrics
from jbgs.datasets.labels import Labels
from jbgs.datasets.truth import label_places, truth_of_files
from jbgs.datasets.video import Dataset, Footage, Video, find_folders
from jbgs.io.folders import numbered_images
from jbgs.io.images import read_image
from jbgs.io.opening import clip_of_images
from jbgs.io.pictures import check_frame

_FIXED_CAMERA = "ISI", "ICA", "IOC", "IIL", "IMB", "IBS", "OCL", "ORA", "OSN", "OSU"


def read_labels(path: Path) -> Labels:
    """Black is background and a colour is an object. White (stopped) and grey (unsure) are not scored."""
    image = check_frame(read_image(path), str(path))
    high, low = image.max(axis=2), image.min(axis=2)
    return np.select([high == 0, high > low], [metrics.STATIC, metrics.MOTION], metrics.UNKNOWN).astype(np.uint8)


def _labelled(folder: Path) -> Path:
    other = folder.with_name(f"{folder.name}_GT")
    return other if other.is_dir() else folder.with_name(f"{folder.name}-GT")


def _open(folder: Path) -> Footage:
    frames, labelled = numbered_images(folder), _labelled(folder)
    labels = numbered_images(labelled)
    truth = truth_of_files(labelled, labels, label_places(labels, list(frames)), read=read_labels)
    return Footage(clip_of_images(str(folder), list(frames.values())), truth)


def _is_video(folder: Path) -> bool:
    return bool(re.fullmatch(r"[IO]_[A-Z]{2}_\d+", folder.name)) and not (folder / folder.name).is_dir()


def find_videos(root: Path) -> list[Video]:
    """The videos under `root`. `I_SI_01` is of the category `ISI`."""
    folders = find_folders(root.resolve(), 3, _is_video)
    return [Video(p.name, p.name[:4].replace("_", ""), functools.partial(_open, p), (p, _labelled(p))) for p in folders]


LASIESTA = Dataset(
    title="LASIESTA",
    find=lambda root, _: find_videos(root),
    how_to_get="Download the sequences from https://www.gti.ssr.upm.es/data/ and unpack them into one folder.",
    video_count=48,
    categories=(*_FIXED_CAMERA, "IMC", "ISM", "OMC", "OSM"),
    averages={"fixed camera": _FIXED_CAMERA, "overall": None},
)
