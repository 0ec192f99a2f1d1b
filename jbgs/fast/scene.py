"""What `fast` knows of a scene, and the sizes at which it works."""

import functools
import math
from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt8

from jbgs.fast.registration import Features
from jbgs.method import Size
from jbgs.ops.fusion import transposed, unfused
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import Homography, coordinates, resize, sample, transform
from jbgs.settings import Count, Positive, Within, settings, static

Picture = Float[Array, "3 height width"]
Small = Float[Array, "3 rows columns"]
"""A picture at the coarse size."""
Either = Array | np.ndarray


@settings(tag="fast.voting")
class Voting:
    """How much each kind of evidence counts in a vote."""

    steadiness: float = 0.8
    """The share of a vote that is lost where the picture changes from one frame to the next."""
    detail: float = 6.0
    """How much more recurring detail counts than flat colour, which can agree by chance."""
    outlines: float = 5.0
    """The log of the factor by which a clear outline multiplies or divides a vote."""
    rough: float = 0.7
    """The worth of agreement within a pixel's usual change, beside exact agreement."""
    span: float = 0.25
    """The share of the video that two frames must be apart for their agreement to count in full."""
    rounds: int = static(default=4)
    """How often the guess is made anew from the votes."""


@settings(tag="fast.survey")
class Survey:
    """How the background is found."""

    pixels: Annotated[int, Within(64)] = static(default=110_000)
    """The working size. Larger frames are first decided at this many pixels, then at their own where they differ."""
    frames: Annotated[int, Within(2)] = static(default=256)
    """How many frames, evenly spaced, are surveyed in each chapter."""
    lasting: Positive = static(default=300.0)
    """The seconds in a chapter. What stays for less is foreground, and what stays twice as long is background."""
    looks: Count = static(default=8)
    """The most looks that one view can have in one chapter."""
    registration: bool = static(default=True)
    """Look for camera motion."""
    exposure: bool = static(default=True)
    """Fit each frame's exposure."""
    cleaning: bool = static(default=True)
    """Let the decider find the objects in the surveyed frames, and the ghosts in the plates."""
    detail: bool = static(default=True)
    """Keep plates at the size of frames that are larger than the working size."""
    voting: Voting = Voting()
    """How frames vote for the first guess of a plate."""


class Sharp(NamedTuple):
    """Each look at the frames' own size. Those of a moving camera have margins, and its last looks may be left out."""

    colours: UInt8[Either, "look height width 3"]
    deviations: UInt8[Either, "look 2 height width"]
    """Of luma and chroma, as 255 times their square roots."""
    tolerance: Float[Either, "look rows columns"]
    """For each block of pixels, the largest change that needs no closer look."""


class Frozen(NamedTuple):
    """Pictures on which the recording stood still."""

    thumbnails: Float[Either, "picture 3 rows columns"]
    tolerance: Float[Either, " *picture"]
    """A frame that differs from one by less than this, on average, repeats it."""


class Scene(NamedTuple):
    """The parameters of a model. A part that this scene does not need is None."""

    plates: Float[Either, "look 6 rows columns"]
    """A `Prior` for each look, at the working size. Those of a moving camera have margins."""
    thumbnails: Float[Either, "look 3 small_rows small_columns"] | None = None
    """The plates' colours at the coarse size, if there is a choice among looks."""
    views: Features | None = None
    """For each view of a moving camera."""
    view_of: Int[Either, " look"] | None = None
    """None if each view has one look."""
    changed: Bool[Either, "small_rows small_columns"] | None = None
    """Where something came or went for good. Only there can a frame take its plate from several looks."""
    sharp: Sharp | None = None
    frozen: Frozen | None = None
    captions: Bool[Either, "block_rows block_columns"] | None = None
    """The blocks of a moving camera's frames in which sharp plates are not to be used."""

    def as_params(self) -> dict[str, Any]:
        """As nested dictionaries of arrays."""
        return {
            name: x._asdict() if hasattr(x, "_asdict") else x for name, x in self._asdict().items() if x is not None
        }

    @classmethod
    def of(cls, params: dict[str, Any]) -> "Scene":
        """The inverse of `as_params`. A model that was learnt online has more, which is passed over."""
        groups: dict[str, Any] = {"views": Features, "sharp": Sharp, "frozen": Frozen}
        own = {name: params[name] for name in cls._fields if name in params}
        return cls(**{name: groups[name](**x) if name in groups else x for name, x in own.items()})


def limited(size: Size, pixels: int) -> Size:
    """`size`, shrunk if need be to about this many pixels."""
    zoom = min(math.sqrt(pixels / (size[0] * size[1])), 1)
    return max(round(size[0] * zoom), min(size[0], 8)), max(round(size[1] * zoom), min(size[1], 8))


def coarse(canvas: Size, size: Size | None = None) -> Size:
    """The size at which votes are cast and looks compared, for a picture, or a canvas around pictures of `size`."""
    size = size or canvas
    rows, columns = limited(size, min(4800, max(size[0] * size[1] // 4, 1024)))
    return round(canvas[0] * rows / size[0]), round(canvas[1] * columns / size[1])


def working_picture(frame: Shaped[Array, "height width 3"], config: Survey) -> Float[Array, "3 rows columns"]:
    """A frame as planes from 0 to 1, at the working size."""
    height, width, _ = frame.shape
    size = limited((height, width), config.pixels)
    # Averaging whole rows is cheap, and leaves less to transpose.
    factor = max(f for f in range(1, height // size[0] + 1) if height % f == 0)
    rows = frame.reshape(-1, factor, width * 3)
    scale = 1 / factor / (255 if frame.dtype == jnp.uint8 else 1)
    rows = rows if frame.dtype == jnp.uint8 else to_unit(rows)
    lines = unfused(lambda x: scale * functools.reduce(jnp.add, (jnp.float32(x[:, i]) for i in range(factor))), rows)
    planes = transposed(lines.reshape(-1, width, 3), (2, 0, 1))
    return resize(planes, size)


def warp(
    image: Float[Array, "channel height width"], homography: Homography, size: Size, frame_size: Size
) -> tuple[Array, Array]:
    """An image of `size` whose coordinates `homography` takes to those of `image`, and where that covers it."""
    unit = max(frame_size) / 2
    return sample(image, *transform(homography, *coordinates(size, unit)), unit)
