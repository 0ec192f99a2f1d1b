"""One reader for every kind of input: a clip that can be gone through any number of times."""

import dataclasses
import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from numpy.typing import ArrayLike

from jbgs.errors import InputError
from jbgs.io.images import (
    IMAGE_SUFFIXES,
    TIFF_SUFFIXES,
    Picture,
    image_files,
    read_image,
    read_pictures,
    reading,
)
from jbgs.io.stacks import count_npy, count_tiff, read_npy, read_tiff
from jbgs.io.workspace import checksum

MAX_PIXELS = 4096 * 4096
MAX_FRAMES = 999_999
Timed = tuple[Picture, float | None]
Source = str | os.PathLike[str] | Iterable[ArrayLike]


def check_frame(image: Picture, where: str) -> Picture:
    """The frame as (height, width, 1 or 3), without alpha."""
    if image.dtype.kind not in "buif":
        raise InputError(f"{where}: holds {image.dtype}, not real numbers")
    if image.ndim not in (2, 3) or not image.size or image.shape[2:] > (4,):
        raise InputError(f"{where}: has shape {image.shape}, not (height, width) or (height, width, 1 to 4)")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise InputError(f"{where}: {image.shape[1]}×{image.shape[0]} is past the limit of {MAX_PIXELS:,} pixels")
    image = np.atleast_3d(image)
    image = image[..., : 3 if image.shape[2] >= 3 else 1]
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"{where}: holds NaN or infinity")
    return image


@dataclasses.dataclass(frozen=True)
class Clip:
    """Frames of one size and type, as stored, each (height, width, 1 or 3)."""

    name: str
    count: int
    """For progress only: a video may decode to slightly fewer."""
    decode: Callable[[], Iterable[Timed]]
    files: Sequence[Path] = ()
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.count > MAX_FRAMES:
            raise InputError(f"{self.name}: {self.count:,} frames is past the limit of {MAX_FRAMES:,}")

    def where(self, index: int) -> str:
        """A frame's name in a message."""
        return f"{self.files[index] if len(self.files) > 1 else self.name}, frame {index + 1}"

    def timed(self) -> Iterator[Timed]:
        """Each frame, with its time in seconds if the file has one."""
        first = None
        with reading(self.name):
            for index, (stored, seconds) in enumerate(self.decode()):
                image = check_frame(stored, self.where(index))
                form = f"{image.shape[1]}×{image.shape[0]} {image.dtype.name}"
                if form != (first := first or form):
                    raise InputError(f"{self.where(index)}: is {form}, but the first frame is {first}")
                yield image, seconds
        if first is None:
            raise InputError(f"{self.name}: holds no frames")

    def __iter__(self) -> Iterator[Picture]:
        return (image for image, _ in self.timed())

    @functools.cached_property
    def first(self) -> Picture:
        return next(iter(self))

    @property
    def size(self) -> tuple[int, int]:
        return self.first.shape[0], self.first.shape[1]

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the content, to tell whether stored results belong to this clip."""
        with reading(self.name):
            parts = [checksum(path).encode() for path in self.files] or (x.tobytes() for x in self)
            total = hashlib.sha256(repr(self.first.shape).encode())
            for part in parts:
                total.update(part)
        return total.hexdigest()


def _untimed(images: Iterable[Picture]) -> Iterator[Timed]:
    return zip(images, itertools.repeat(None))


def clip_of_images(name: str, files: Sequence[Path]) -> Clip:
    for a, b in itertools.pairwise(files):
        if a.with_suffix("") == b.with_suffix(""):
            raise InputError(f"{b}: is the same frame as {a.name}; keep one kind of image in the folder")

    def single(path: Path) -> Picture:
        with reading(path):
            if path.suffix.lower() in TIFF_SUFFIXES and (pages := count_tiff(path)) > 1:
                raise InputError(f"{path}: holds {pages} frames; give this file itself as the input")
        return read_image(path)

    return Clip(name, len(files), lambda: _untimed(map(single, files)), files)


def _open_file(path: Path) -> Clip:
    name, suffix = str(path), path.suffix.lower()
    if suffix == ".npy":
        return Clip(name, count_npy(path), lambda: _untimed(read_npy(path)), [path])
    if suffix in TIFF_SUFFIXES:
        return Clip(name, count_tiff(path), lambda: _untimed(read_tiff(path)), [path])
    if suffix in IMAGE_SUFFIXES:
        data = path.read_bytes()
        if data.startswith(b"GIF") and not data.rstrip(b"\0\r\n").endswith(b";"):
            raise InputError(f"{path}: the GIF breaks off")
        count = iio.improps(data, plugin="pillow", index=...).n_images or 1  # type: ignore[arg-type]
        return Clip(name, count, lambda: _untimed(read_pictures(path)), [path])
    from jbgs.io.video import inspect_video, read_video

    count, rate = inspect_video(path)
    return Clip(name, count, lambda: read_video(path), [path], rate)


def open_clip(source: Source) -> Clip:
    """A video, GIF, TIFF stack, `.npy` file, image folder, CDnet video folder, array or iterable of frames."""
    if isinstance(source, Clip):
        return source
    if not isinstance(source, str | os.PathLike):
        # An iterator can be read only once, and may reuse one buffer for all its frames.
        frames = np.asarray(source) if hasattr(source, "shape") else [np.array(x) for x in source]
        return Clip("the input", len(frames), lambda: _untimed(frames))
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    with reading(path):
        if path.is_dir():
            return clip_of_images(str(path), image_files(path / "input" if (path / "input").is_dir() else path))
        return _open_file(path)
