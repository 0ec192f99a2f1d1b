"""Zones as the user states them: a rectangle or a picture, with a name."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jbgs.errors import InputError
from jbgs.io.images import read_mask


class Zone(NamedTuple):
    name: str
    shape: Path | tuple[int, ...]
    """A picture that is white inside, or left, top, width and height."""

    def inside(self, size: tuple[int, int]) -> Bool[np.ndarray, "height width"]:
        """The zone's pixels, in frames of this height and width."""
        if isinstance(self.shape, Path):
            inside = read_mask(self.shape)
        else:
            (left, top, width, height), inside = self.shape, np.zeros(size, bool)
            inside[top : top + height, left : left + width] = True
        frames = f"the frames, which are {size[1]}×{size[0]}"
        if inside.shape != size:
            raise InputError(f"{self.shape}: is {inside.shape[1]}×{inside.shape[0]}, unlike {frames}")
        if not inside.any():
            raise InputError(f"zone {self.name}: covers no pixel of {frames}")
        return inside


def _parse(text: str) -> Zone:
    name, _, shape = text.partition("=")
    if Path(text).is_file():
        return Zone(Path(text).stem, Path(text))
    if name and re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*){3}", shape):
        return Zone(name, tuple(map(int, shape.split(","))))
    if name and Path(shape).expanduser().is_file():
        return Zone(name, Path(shape).expanduser())
    raise InputError(f"--zone {text}: is neither NAME=LEFT,TOP,WIDTH,HEIGHT in whole pixels nor an existing picture")


def parse_zones(texts: Iterable[str]) -> list[Zone]:
    """Each text is `NAME=LEFT,TOP,WIDTH,HEIGHT`, `NAME=PICTURE`, or a picture that lends its name."""
    zones: dict[str, Zone] = {}
    for zone in map(_parse, texts):
        if zones.setdefault(zone.name, zone) != zone:
            raise InputError(f"--zone: two zones are named {zone.name}")
    return list(zones.values())
