"""ClevrTex, ObjectsRoom and ShapeStacks. Each is converted once to `.npy` files, and read from those."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

from jbgs import metrics
from jbgs.datasets.truth import Truth
from jbgs.datasets.video import Dataset, Footage, Video, stamp
from jbgs.errors import InputError
from jbgs.io.opening import open_clip
from jbgs.io.parts import reading
from jbgs.io.stacks import NpyWriter

Example = tuple[UInt8[np.ndarray, "side side 3"], Bool[np.ndarray, "side side"] | None]
"""An image, with its mask if it belongs to the test set."""
SIDES = {"ClevrTex": 128, "ObjectsRoom": 64, "ShapeStacks": 64}
OBJECTS_ROOM_TEST = 20_000


def _centre(path: Path, side: int) -> Image.Image:
    with reading(path), Image.open(path) as image:
        left, top = (image.width - side) // 2, (image.height - side) // 2
        return image.crop((left, top, left + side, top + side))


def _picture(path: Path, crop: int, side: int) -> np.ndarray:
    return np.asarray(_centre(path, crop).convert("RGB").resize((side, side), Image.Resampling.BILINEAR))


def _clevrtex_files(root: Path) -> list[Path]:
    files = (p for p in root.rglob("CLEVRTEX_full_*.png") if re.fullmatch(r"CLEVRTEX_full_\d+", p.stem))
    return sorted(files, key=lambda path: path.name)


def _clevrtex(files: list[Path]) -> Iterator[Example]:
    for path in files[: len(files) // 10]:
        objects = _centre(path.with_stem(f"{path.stem}_flat"), 192).resize((128, 128), Image.Resampling.NEAREST)
        yield _picture(path, 192, 128), np.asarray(objects) > 0
    yield from ((_picture(path, 192, 128), None) for path in files[len(files) // 5 :])


def _objects_room(files: list[Path]) -> Iterator[Example]:
    try:
        from tfrecord import example_pb2
        from tfrecord.reader import tfrecord_iterator
    except ImportError:
        raise InputError(f'{files[0]}: reading this needs: pip install ".[image-sets]"') from None

    with reading(files[0]):
        for index, record in enumerate(tfrecord_iterator(str(files[0]), compression_type="gzip")):
            features = example_pb2.Example.FromString(bytes(record)).features.feature
            image = np.frombuffer(b"".join(features["image"].bytes_list.value), np.uint8).reshape(64, 64, 3)
            if index >= OBJECTS_ROOM_TEST:
                yield image, None
                continue
            entities = np.frombuffer(b"".join(features["mask"].bytes_list.value), np.uint8).reshape(-1, 64, 64)
            yield image, entities[4:].max(axis=0) > 0


def _shapestacks(files: list[Path]) -> Iterator[Example]:
    root, nearest = files[0].parents[2], np.arange(64) * 196 // 64
    for split in ("train", "test"):
        with reading(listing := files[0].with_name(f"{split}.txt")):
            scenarios = listing.read_text("utf-8-sig").split()
        for scenario in scenarios:
            images = sorted((root / "recordings" / scenario).glob("rgb-*-mono-0.png"))
            if not images:
                raise InputError(f"{listing}: the scenario {scenario} has no images")
            for path in images:
                if split == "train":
                    yield _picture(path, 196, 64), None
                    continue
                pattern = f"iseg-*-cam_{path.stem.rpartition('-cam_')[2]}.map"
                found = [*(root / "iseg" / scenario).glob(pattern), *path.parent.glob(pattern)]
                if not found:
                    raise InputError(f"{path}: has no mask {pattern}")
                objects = np.atleast_3d(np.asarray(_centre(found[0], 196)))[..., 0]
                yield _picture(path, 196, 64), objects[np.ix_(nearest, nearest)] > 0


def _convert(examples: Iterator[Example], side: int, folder: Path) -> None:
    shapes = {"train": (side, side, 3), "test": (side, side, 3), "labels": (side, side)}
    partial = folder.with_suffix(".partial")
    partial.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        train, test, labels = (
            stack.enter_context(contextlib.closing(NpyWriter(partial / f"{name}.npy", shape, np.uint8)))
            for name, shape in shapes.items()
        )
        for image, mask in examples:
            (train if mask is None else test).write(image[None])
            if mask is not None:
                labels.write(mask[None] * metrics.MOTION)
    partial.rename(folder)


def _open(name: str, files: list[Path], read: Callable[[list[Path]], Iterator[Example]], cache: Path) -> Footage:
    folder = cache / f"{name}-{stamp(files)}"
    cache.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _convert(read(files), SIDES[name], folder)
    labels = np.load(folder / "labels.npy", mmap_mode="r")
    truth = Truth(name, range(len(labels)), lambda index: np.array(labels[index]), [folder / "labels.npy"])
    return Footage(open_clip(folder / "test.npy"), truth, open_clip(folder / "train.npy"))


def find_sets(root: Path, cache: Path) -> list[Video]:
    """The sets under `root`. Their converted form goes to `cache`."""
    splits = itertools.islice(root.rglob("splits/default/train.txt"), 1)
    sources = {
        "ClevrTex": (_clevrtex_files(root), _clevrtex),
        "ObjectsRoom": (sorted(root.rglob("*objects_room_train.tfrecords"))[:1], _objects_room),
        "ShapeStacks": ([p for train in splits for p in sorted(train.parent.glob("*.txt"))], _shapestacks),
    }
    return [
        Video(name, name, functools.partial(_open, name, files, read, cache), tuple(files))
        for name, (files, read) in sources.items()
        if files
    ]


IMAGE_SETS = Dataset(
    title="Image sets",
    find=find_sets,
    how_to_get="Unpack any of these into one folder: https://www.robots.ox.ac.uk/~vgg/data/clevrtex/, "
    "https://github.com/deepmind/multi_object_datasets, https://ogroth.github.io/shapestacks/.",
    video_count=3,
    categories=SIDES.keys(),
    averages={},
)
