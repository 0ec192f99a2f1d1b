"""What the decider makes of surveyed frames. They are laid on sheets of one size, so one program serves all clips."""

import threading
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jbgs.fast import decider
from jbgs.fast.expectation import under_gain
from jbgs.fast.plate import UNKNOWN, Prior
from jbgs.fast.scene import Survey
from jbgs.fast.survey.exposure import Exposures, Gains
from jbgs.fast.survey.samples import Samples, as_frame, shrink
from jbgs.fast.survey.steps import compiled, side_by_side
from jbgs.method import Size
from jbgs.ops.host import resize
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import nearest

_SHEET, _MOST_SLOTS = (256, 336), (4, 6)
_GUTTER = 8
_compiling = threading.Lock()


class Judgement(NamedTuple):
    """What the decider makes of pictures against a plate, at the coarse size."""

    objects: Float[np.ndarray, "frame rows columns"]
    """The share of each cell that shows an object."""
    ghosts: Float[np.ndarray, "frame rows columns"]
    """The share in which the plate holds an object that the picture lacks."""
    gain: Gains


@compiled
def _decide(
    sheet: UInt8[Array, "4 height width"], prior: Prior, gains: Float[Array, "3 rows columns"]
) -> Float[Array, "2 height width"]:
    picture, (rows, columns) = to_unit(sheet[:3]), np.floor_divide(_SHEET, _MOST_SLOTS)
    prior = jnp.concatenate([prior[:3], jnp.where(sheet[3:] > 0, prior[3:], UNKNOWN)])
    prior, known = under_gain(picture, prior, gains.repeat(rows, axis=1).repeat(columns, axis=2))
    return jax.nn.sigmoid(2 * jnp.stack(decider.logits(picture, prior))) * known[None]


def prepare() -> None:
    """Compile the program. `judge` waits for a thread that is doing so."""
    sheet, prior = np.zeros((4, *_SHEET), np.uint8), jax.device_put(np.zeros((6, *_SHEET), np.float32))
    with _compiling:
        _decide(sheet, prior, np.ones((3, *_MOST_SLOTS), np.float32))


class _Layout:
    """Small pictures share a sheet. A large one loses some rows or columns, which leaves its noise as it is."""

    def __init__(self, size: tuple[int, ...]) -> None:
        self._turns = size[0] > max(size[1], _SHEET[0])
        self._kept = np.minimum(size[::-1] if self._turns else size, _SHEET).tolist()
        rows, columns = (
            max(n for n in range(1, most + 1) if n == 1 or (most % n == 0 and n * (kept + _GUTTER) <= side))
            for kept, side, most in zip(self._kept, _SHEET, _MOST_SLOTS, strict=True)
        )
        self._grid, self.slots = (rows, columns), rows * columns
        spare = np.floor_divide(_SHEET, self._grid) - self._kept
        self._margins = [(n // 4 * 2, n - n // 4 * 2) for n in spare]

    def _joined(self, parts: np.ndarray) -> np.ndarray:
        parts = parts[np.arange(self.slots) % len(parts)] if self.slots > 1 else parts
        _, channels, height, width = parts.shape
        grid = parts.reshape(*self._grid, channels, height, width)
        return grid.transpose(2, 0, 3, 1, 4).reshape(channels, self._grid[0] * height, -1)

    def sheet(self, pictures: np.ndarray) -> np.ndarray:
        pictures = nearest(pictures.swapaxes(2, 3) if self._turns else pictures, self._kept)
        return self._joined(np.pad(pictures, [(0, 0), (0, 0), *self._margins], "edge"))

    def gains(self, gains: Gains) -> Float[np.ndarray, "3 rows columns"]:
        return nearest(self._joined(gains), _MOST_SLOTS)

    def pictures(self, sheet: np.ndarray) -> np.ndarray:
        grid = sheet.reshape(len(sheet), self._grid[0], _SHEET[0] // self._grid[0], self._grid[1], -1)
        rows, columns = (slice(before, before + n) for (before, _), n in zip(self._margins, self._kept, strict=True))
        pictures = grid.transpose(1, 3, 0, 2, 4)[..., rows, columns].reshape(self.slots, len(sheet), *self._kept)
        return pictures.swapaxes(2, 3) if self._turns else pictures


def judge(samples: Samples, prior: Float[np.ndarray, "6 height width"], config: Survey) -> Judgement:
    frames, small, _ = samples
    layout, cells = _Layout(frames.shape[2:]), samples.cells
    gains = Exposures(small[:, :3]).against(resize(prior[:3], cells)) ** int(config.exposure)
    placed = jax.device_put(layout.sheet(prior[None]))

    def judge_sheet(start: int) -> np.ndarray:
        part = slice(start, start + layout.slots)
        shares = np.asarray(_decide(layout.sheet(frames[part]), placed, layout.gains(gains[part])))
        return resize(layout.pictures(shares), cells)

    with _compiling:
        first = judge_sheet(0)
    others = side_by_side(judge_sheet, range(layout.slots, len(frames), layout.slots))
    shares = np.concatenate([first, *others])[: len(frames)]
    return Judgement(shares[:, 0], shares[:, 1], gains)


def judge_plate(plate: np.ndarray, prior: np.ndarray, config: Survey, cells: Size) -> tuple[np.ndarray, np.ndarray]:
    """The objects and the ghosts of one plate against another."""
    frame = as_frame(plate)[None]
    objects, ghosts, _ = judge(Samples(frame, shrink(frame, cells), np.zeros(1, int)), prior, config)
    return objects[0], ghosts[0]
