"""What is known of a scene from its survey, and the background that it predicts for a frame."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped

from jbgs.fast import registration
from jbgs.fast.colour import expose, exposure_gain
from jbgs.fast.plate import Prior
from jbgs.fast.voting import Voting
from jbgs.ops.fusion import unfused
from jbgs.ops.pixels import to_unit
from jbgs.ops.resample import Homography, coordinates, resize, sample, transform
from jbgs.settings import settings, static

Size = tuple[int, int]
Picture = Float[Array, "3 height width"]


@settings(tag="fast.survey")
class Survey:
    pixels: int = static(default=110_000)
    """Larger frames are worked on at this many pixels."""
    frames: int = static(default=256)
    """How many frames, evenly spaced, the model learns from."""
    registration: bool = static(default=True)
    """Look for camera motion."""
    exposure: bool = static(default=True)
    """Fit each frame's exposure."""
    voting: Voting = Voting()


class Scene(NamedTuple):
    plates: Float[Array, "view 6 rows columns"]
    """One `Prior` for a still camera; for a moving one, one for each view, with margins."""
    views: registration.Features | None
    """Of each plate, if the camera moves."""


def limited(size: Size, pixels: int) -> Size:
    """`size`, shrunk if need be to about this many pixels."""
    zoom = min(math.sqrt(pixels / (size[0] * size[1])), 1)
    return max(round(size[0] * zoom), min(size[0], 8)), max(round(size[1] * zoom), min(size[1], 8))


def coarse(size: Size) -> Size:
    """The size at which votes are cast."""
    return limited(size, min(4800, max(size[0] * size[1] // 4, 1024)))


def working_picture(frame: Shaped[Array, "height width 3"], config: Survey) -> Picture:
    """A frame as planes from 0 to 1, at the working size."""
    height, width, _ = frame.shape
    size = limited((height, width), config.pixels)
    # Averaging whole rows is cheap, and leaves less to transpose.
    factor = max(f for f in range(1, height // size[0] + 1) if height % f == 0)
    rows = frame.reshape(-1, factor, width * 3)
    lines = unfused(lambda x: functools.reduce(jnp.add, (to_unit(x[:, i]) for i in range(factor))) / factor, rows)
    return resize(unfused(lambda x: jnp.moveaxis(x, -1, 0), lines.reshape(-1, width, 3)), size)


def warp(
    image: Float[Array, "channel h w"], homography: Homography, size: Size, frame_size: Size
) -> tuple[Array, Array]:
    """An image of `size` whose coordinates `homography` takes to those of `image`, and where that covers it."""
    unit = max(frame_size) / 2
    return sample(image, *transform(homography, *coordinates(size, unit)), unit)


def interior(size: Size) -> Array:
    """All but the outermost pixels, where cameras leave dark lines that do not move with the scene."""
    rows, columns = coordinates(size, 1)
    return (jnp.abs(rows) < size[0] / 2 - 2) & (jnp.abs(columns) < size[1] / 2 - 2)


def _through_the_camera(scene: Scene, views: registration.Features, picture: Picture) -> Prior:
    size = picture.shape[1], picture.shape[2]
    frame = registration.features(picture, size)
    scores, guesses = registration.search(frame, views.thumbnail)
    best = scores.argmax()
    homography = registration.align(frame, jax.tree.map(lambda x: x[best], views), guesses[best])
    prior, inside = warp(scene.plates[best], homography, size, size)
    # Where no plate reaches, nothing is known, and so nothing is marked.
    return jnp.concatenate([prior[:3], jnp.where((inside & interior(size))[None], prior[3:], 1)])


def expected(scene: Scene, picture: Picture, config: Survey) -> Prior:
    """The plate as this frame's camera and exposure would show it."""
    size = picture.shape[1], picture.shape[2]
    prior = scene.plates[0] if scene.views is None else _through_the_camera(scene, scene.views, picture)
    frame, plate = resize(picture, coarse(size)), resize(prior[:3], coarse(size))
    gain = exposure_gain(frame, plate) if config.exposure else jnp.ones((3, 1, 1))
    colours, deviations = jnp.clip(expose(prior[:3], gain), 0, 1), prior[3:] * jnp.maximum(gain.mean(), 1)
    return jnp.concatenate([colours, deviations])
