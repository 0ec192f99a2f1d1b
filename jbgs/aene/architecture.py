"""The network's layers as a function of the frame size (Tables 7 to 9 of the paper)."""

import dataclasses
from typing import Literal

from jbgs.errors import InputError
from jbgs.ops.tiling import Axis, Grid

Plan = Literal["simple", "complex", "image_set"]
LATENTS = 16


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Block i of the encoder slides `grids[i]`; the decoder runs through the grids backwards."""

    grids: tuple[Grid, ...]
    encoder: tuple[int, ...]
    """Output channels of each encoder block."""
    decoder: tuple[int, ...]
    """Output channels of each decoder block."""


def architecture(height: int, width: int, plan: Plan = "simple", latents: int = LATENTS) -> Architecture:
    """The layers for frames of this size."""
    if plan == "image_set":
        return _image_set(height, width, latents)
    grids = _grids(height, width)
    neck, wide, widest = {"simple": (32, 256, 512), "complex": (16, 640, 1280)}[plan]
    # Table 7 starts at five blocks. Smaller frames drop blocks from the middle of the plan.
    depth = len(grids)
    encoder = (64, *[160] * (depth - 3), neck)[: depth - 1]
    middle = (wide, *[widest] * (depth - 5), wide)[: max(depth - 3, 0)]
    decoder = (neck, *middle, 144)[3 - min(depth, 3) :]
    return Architecture(grids, (*encoder, latents), (*decoder, 4))


def _grids(height: int, width: int) -> tuple[Grid, ...]:
    grids: list[Grid] = []
    while not grids or (height, width) != (1, 1):
        rows, columns = (Axis(n, 5, 3, 2) if n > 5 else Axis(n, n) for n in (height, width))
        grids.append((rows, columns))
        height, width = rows.windows, columns.windows
    return tuple(grids)


def _image_set(height: int, width: int, latents: int) -> Architecture:
    channels = {
        (64, 64): ((64, 160, 320, 160, 16), (16, 640, 1280, 640, 144)),
        (128, 128): ((64, 320, 640, 640, 320, 16), (16, 320, 640, 1280, 640, 144)),
    }
    if (height, width) not in channels:
        raise InputError(f"The image-set networks take 64×64 or 128×128 images, not {width}×{height}.")
    encoder, decoder = channels[height, width]
    axes = [*(Axis(height >> i, 5, 2, 2) for i in range(len(encoder) - 1)), Axis(4, 4, 2, 1), Axis(2, 2)]
    return Architecture(tuple((axis, axis) for axis in axes), (*encoder, latents), (*decoder, 4))
