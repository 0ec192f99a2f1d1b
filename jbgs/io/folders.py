"""Which files of a folder make up a recording, and in what order. Only their names are looked at."""

import collections
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jbgs.errors import InputError
from jbgs.io.workspace import PRIVATE

TIFF_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".tf2", ".stk", ".lsm"}
IMAGE_SUFFIXES = {".png", ".apng", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pnm", *TIFF_SUFFIXES}
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".wmv",
    ".asf", ".flv", ".ogv", ".mxf", ".dav", ".dv", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m",
}  # fmt: skip
"""What counts as a video in a folder. A file that is given by name may have any suffix."""
_RESULTS = {"overlay.mp4", "scores.npy", *(f"{a}ground{b}.npy" for a in ("back", "fore") for b in ("", "_weights"))}
_DECIMAL = r"(?<![\d.])\d+\.\d+(?!\.?\d)"
_SIGN = r"(?<![^\s_=])-"


class NoRecordingError(InputError):
    """A folder holds nothing that jbgs reads."""


def in_order(files: Iterable[Path]) -> list[Path]:
    """By name, ignoring case, with numbers by their value."""
    files = sorted(files)
    fractions = {number.split(".")[1] for path in files for number in re.findall(_DECIMAL, path.stem)}
    # After 1.9 may come 1.10, which no program writes for a fraction unless it pads them all.
    counters = len({len(digits) for digits in fractions}) > 1 and any(re.search(r".0$", d) for d in fractions)
    signed = not all(re.search(_SIGN + r"\d", path.stem) for path in files)
    number = re.compile(f"((?:{_SIGN if signed else ''})?(?:{'' if counters else _DECIMAL + '|'}\\d+))")

    def key(path: Path) -> list[object]:
        pieces = number.split(path.stem.casefold())
        return [(float(x) if "." in x else int(x)) if i % 2 else x for i, x in enumerate(pieces)]

    return sorted(files, key=key)


def visible(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return [path for path in folder.iterdir() if not path.name.startswith(".")]


def _pattern(path: Path) -> str:
    return re.sub(rf"(?:{_SIGN})?\d+(?:\.\d+)?", "#", path.stem.casefold())


def as_meant(paths: Sequence[Path]) -> Sequence[Path]:
    """Paths in the order given, unless that is a shell's for a numbered series, with `10` before `2`."""
    names = [path.name for path in paths]
    by_shell = names in (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    return in_order(paths) if by_shell and len({(path.parent, _pattern(path)) for path in paths}) == 1 else paths


def _without_strays(files: list[Path]) -> list[Path]:
    """Where most names follow one pattern, a lone picture with another name is no frame."""
    patterns = [_pattern(path) for path in files]
    counts = collections.Counter(patterns)
    ((usual, most),) = counts.most_common(1)
    if 2 * most <= len(files):
        return files
    suffix = files[patterns.index(usual)].suffix

    taken = {tuple(map(int, _numbers(path))) for path, pattern in zip(files, patterns, strict=True) if pattern == usual}
    least, greatest = min(taken), max(taken)

    def belongs(path: Path, pattern: str) -> bool:
        if pattern == usual or counts[pattern] > min(2, most // 10 + 1):
            return True
        # Some programs number from the second file on: `run`, `run (1)`, `run (2)`.
        is_first = path.suffix == suffix and re.fullmatch(re.escape(pattern) + r"[\W_]+x?#\)?", usual) is not None
        # A frame may have been given a note: `f1`, `f2 door opens`, `f3`.
        number = tuple(map(int, _numbers(path)))[: len(least)]
        fills_gap = pattern.startswith(usual) and least < number < greatest and number not in taken
        return is_first or fills_gap

    return [path for path, pattern in zip(files, patterns, strict=True) if belongs(path, pattern)]


def check_one_sequence(files: Sequence[Path]) -> None:
    """Refuses two pictures of each moment, such as `7.jpg` and `7.png`, or `7.png` and `7_mask.png`."""
    for a, b in itertools.pairwise(files):
        if a.parent == b.parent and a.stem == b.stem:
            raise InputError(f"{b}: is the same frame as {a.name}; keep one kind of image in the folder")
    numbers = [tuple(_numbers(path)) for path in files]
    twins = [i for i in range(len(files) - 1) if numbers[i] == numbers[i + 1]]
    if 3 * len(twins) >= len(files) and len(set(numbers) - {()}) > 1:
        a, b = files[twins[0] : twins[0] + 2]
        raise InputError(f"{a.parent}: holds two sequences, as in {a.name} and {b.name}; give the files of one")


def _numbers(path: Path) -> list[str]:
    return re.findall(r"\d+", path.stem)


def recording_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images, videos or arrays in order, and the files of those kinds that are left out."""
    results = _RESULTS if (folder / PRIVATE).is_dir() else set()
    files = in_order(path for path in visible(folder) if path.name not in results)
    videos, arrays, images = (
        [path for path in files if path.suffix.lower() in suffixes and not path.is_dir()]
        for suffixes in (VIDEO_SUFFIXES, {".npy"}, IMAGE_SUFFIXES)
    )
    if not (videos or arrays or images):
        raise NoRecordingError(f"{folder}: holds no images, videos or stacks")
    previews = {path.stem for path in videos + arrays}
    frames = [path for path in images if path.stem not in previews]
    frames, stacks = frames and _without_strays(frames), arrays and _without_strays(arrays)
    # Beside a video, a few pictures are a recording only if they are numbered.
    longest = max(collections.Counter(map(_pattern, frames)).values(), default=0)
    chosen = frames if longest > max(len(videos), len(stacks)) else videos or stacks
    if chosen is frames:
        check_one_sequence(frames)
    return chosen, sorted({*videos, *arrays, *images} - set(chosen))


def image_files(folder: Path) -> list[Path]:
    """All of a folder's images in order, without hidden files."""
    files = in_order(path for path in visible(folder) if path.suffix.lower() in IMAGE_SUFFIXES)
    if not files:
        raise InputError(f"{folder}: holds no images")
    return files


def numbered_images(folder: Path, prefix: str = "") -> dict[int, Path]:
    """A folder's images by the last number in their names."""
    found: dict[int, Path] = {}
    for path in image_files(folder):
        numbers = _numbers(path) if path.name.lower().startswith(prefix) else []
        if numbers and (other := found.setdefault(int(numbers[-1]), path)) != path:
            raise InputError(f"{path}: has the same frame number as {other.name}")
    if not found:
        raise InputError(f"{folder}: holds no numbered images")
    return dict(sorted(found.items()))


def own_numbers(files: Sequence[Path]) -> list[int] | None:
    """The last number in each name, if every file has one of its own."""
    numbers = [int(found[-1]) for path in files if (found := _numbers(path))]
    return numbers if len(set(numbers)) == len(files) else None
