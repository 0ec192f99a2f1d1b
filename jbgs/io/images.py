"""Single images, and folders of them."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from jaxtyping import Shaped, UInt8
from natsort import natsorted, ns
from PIL import Image

from jbgs.errors import InputError, JbgsError
from jbgs.io.stacks import read_tiff

TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pnm", *TIFF_SUFFIXES}
Picture = Shaped[np.ndarray, "height width *channel"]


@contextlib.contextmanager
def reading(path: object) -> Iterator[None]:
    """Name `path` in whatever a decoder raises; each library has its own errors for a damaged file."""
    try:
        yield
    except (JbgsError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error.__cause__ or error) or type(error).__name__
        raise InputError(f"{path}: cannot be read: {cause.splitlines()[0]}") from error


def read_pictures(path: Path) -> Iterator[Picture]:
    """Each picture of an image file, upright and with its palette applied."""
    if path.suffix.lower() in TIFF_SUFFIXES:
        yield from read_tiff(path)
        return
    data = path.read_bytes()
    if data[:4] == b"\x89PNG" and data[24] == 16 and data[25] != 0:
        # Pillow would keep only the high byte of 16-bit colour.
        from imagecodecs import png_decode

        yield png_decode(data)
        return
    with iio.imopen(data, "r", plugin="pillow") as file:
        mode = {"CMYK": "RGB", "P": "RGBA", "1": "L"}.get(file.metadata()["mode"])
        yield from file.iter(mode=mode, rotate=True, writeable_output=False)  # type: ignore[call-arg]


def read_image(path: Path) -> Picture:
    """The first picture of an image file."""
    with reading(path):
        return next(read_pictures(path))


def read_grey(path: Path) -> Shaped[np.ndarray, "height width"]:
    """A mask's grey values, never its palette indices. What is transparent is black."""
    image = read_image(path)
    if image.ndim == 2:
        return image
    colours = 3 if image.shape[2] >= 3 else 1
    grey = np.maximum.reduce([image[..., i] for i in range(colours)])
    return grey * (image[..., colours] > 0) if image.shape[2] > colours else grey


def read_mask(path: Path) -> Shaped[np.ndarray, "height width"]:
    """Where a black and white image is white, whether that is 1, 255 or 65535."""
    grey = read_grey(path)
    return grey > grey.max() / 2


def write_image(path: Path, image: UInt8[np.ndarray, "height width *channel"]) -> None:
    Image.fromarray(image).save(path, compress_level=1, quality=90)


def image_files(folder: Path) -> list[Path]:
    """A folder's images in natural order, without hidden files and strays."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    if not files:
        raise InputError(f"{folder}: holds no images")
    return natsorted(sorted(files), key=lambda p: p.stem, alg=ns.IGNORECASE)


def numbered_images(folder: Path, prefix: str = "") -> dict[int, Path]:
    """A folder's images by the last number in their names."""
    found: dict[int, Path] = {}
    for path in image_files(folder):
        numbers = re.findall(r"\d+", path.stem) if path.name.lower().startswith(prefix) else []
        if numbers and (other := found.setdefault(int(numbers[-1]), path)) != path:
            raise InputError(f"{path}: has the same frame number as {other.name}")
    if not found:
        raise InputError(f"{folder}: holds no numbered images")
    return dict(sorted(found.items()))
