"""Laying the whole frames of a moving camera on the canvas of a view."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from jbgs.fast import flow
from jbgs.fast.colour import GREEN, expose
from jbgs.fast.reference import BLOCK
from jbgs.fast.scene import Survey, limited
from jbgs.fast.survey.captions import Captions
from jbgs.fast.survey.look import STILL, Look
from jbgs.fast.survey.samples import sample
from jbgs.fast.survey.steps import compiled
from jbgs.fast.survey.views import Views
from jbgs.method import Frame, Size
from jbgs.ops.pixels import to_bytes, to_unit
from jbgs.ops.raster import Raster
from jbgs.ops.resample import Homography

_STEP = 16 * BLOCK
"""A canvas's sides are multiples of this, so that videos of one size mostly share their programs."""
_BARE = -1.0
"""Where no frame has been laid yet."""
Laid = tuple[UInt8[np.ndarray, "3 height width"], Bool[np.ndarray, "height width"]]
"""A frame on the canvas, and where it shows the background."""


@compiled
def _laid(
    frame: UInt8[Array, "frame_height frame_width 3"],
    picture: UInt8[Array, "picture_height picture_width"],
    homography: Homography,
    gain: Float[Array, ""],
    plate: Float[Array, "rows columns"],
    cells: Bool[Array, "small_rows small_columns"],
    clear: Bool[Array, "height width"],
    mosaic: Float[Array, "height width"],
) -> tuple[UInt8[Array, "3 height width"], Bool[Array, "height width"], Float[Array, "height width"]]:
    """A frame fitted to the plate, then to the `mosaic` of those before it; where it shows; and the new mosaic."""
    working = picture.shape[0], picture.shape[1]
    unit, working_unit = flow.unit_of((frame.shape[0], frame.shape[1]), working), flow.unit_of(working, working)
    found, pixels = flow.Flow.straight(homography, mosaic.shape, unit), Raster.of_pixels(frame, unit)
    found = flow.roughly(found, plate, to_unit(picture), working_unit, 1 / gain, cells)
    found = flow.refined(found, mosaic, unit, pixels.channel(GREEN), 1 / gain, clear & (mosaic > _BARE))
    colours, inside = pixels.at(*found.places(*flow.centred(tuple(map(np.arange, mosaic.shape)), mosaic.shape, unit)))
    shown = clear & inside
    return to_bytes(colours), shown, jnp.where(shown & (mosaic == _BARE), expose(colours[GREEN], 1 / gain), mosaic)


def _reach(look: Look) -> Float[np.ndarray, " 2"]:
    """The sides, at the working size, of the least centred box that holds all that the look has seen."""
    seen = np.argwhere(look.clear.any(axis=0)) + 0.5 - np.divide(look.cells, 2)
    halves = np.abs(seen).max(axis=0, initial=0) + 0.5
    return 2 * np.divide(halves, look.cells) * look.prior.shape[1:]


class Canvas:
    """One size for all looks: the frames', with as much of the margins that they have seen as fits into `pixels`."""

    def __init__(self, looks: list[Look], camera: Views, size: Size, pixels: float, config: Survey) -> None:
        self._camera, self._config = camera, config
        self._zoom = np.divide(size, limited(size, config.pixels))
        reach = np.max([_reach(look) for look in looks], axis=0) * self._zoom
        choices = np.ceil(np.linspace(size, np.maximum(reach, size), 32) / _STEP).astype(int) * _STEP
        height, width = choices[max(np.count_nonzero(choices.prod(axis=1) <= pixels) - 1, 0)].tolist()
        self.size: Size = height, width
        self.captions = Captions(size)

    def _spread(self, look: Look, cells: Bool[np.ndarray, "rows columns"]) -> Bool[np.ndarray, "height width"]:
        for axis, (length, count) in enumerate(zip(self.size, cells.shape, strict=True)):
            places = (np.arange(length) + 0.5 - length / 2) / self._zoom[axis] / look.prior.shape[1 + axis] + 0.5
            cells = cells.take((places * count).astype(int), axis=axis, mode="clip")
        return cells

    def lay(self, look: Look, frames: dict[int, Frame]) -> Iterator[Laid]:
        """`frames` are by their place in the look."""
        mosaic, at_rest = jnp.full(self.size, _BARE, jnp.float32), np.eye(3, dtype=np.float32)
        for place, frame in frames.items():
            self.captions.add(frame)
            picture, cells = sample(frame, self._config)[0], look.clear[place]
            homography = at_rest if look.view == STILL else self._camera.homography(picture, look.view)
            if homography is None:
                yield np.zeros((3, *self.size), np.uint8), np.zeros(self.size, bool)
                continue
            gain = look.gains[place, GREEN, 0, 0]
            colours, shown, mosaic = _laid(
                frame, picture[GREEN], homography, gain, look.prior[GREEN], cells, self._spread(look, cells), mosaic
            )
            yield np.asarray(colours), np.asarray(shown)
