"""The plate that is in use, and its noise, as running means of what is clear in the frames."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jbgs.fast.colour import CLIPPED, DARK, expose, opponent
from jbgs.fast.expectation import local_light
from jbgs.fast.online.watch import Cells, Marks
from jbgs.fast.plate import UNKNOWN, Prior, squared
from jbgs.fast.scene import Picture, Small, coarse
from jbgs.ops.fusion import joined
from jbgs.ops.resample import blur, resize
from jbgs.ops.windows import box_mean, local_max

Flags = Bool[Array, "rows columns"]
_FIRST_NOISE = 0.015
"""The deviation of luma that is assumed of a single picture. Those of chroma and of blurred luma are less."""
_MEMORY = 64.0
"""A mean is of about this many pictures."""
RECALLED = 16.0
"""A plate from the bank counts as this many, since the scene may have changed a little."""
_LIGHT_RATE = 0.15
"""The share of a smooth change of light that is taken in with each picture."""
_OUTLIER, _LEAST_TOLERANCE = 6.0, 0.012
"""A square counts for at most this many variances, plus the square of the tolerance. Else an object that the
decider has half missed would raise the noise, and so hide itself."""
_ODD, _ODD_WEIGHT = 0.025, 0.05
"""A cell that is not marked, but differs by much more than this and twice its noise, has only this weight."""
_SHUN = 20.0
"""Shadows lie next to objects, so the weight in the light falls this steeply with the share that is marked nearby."""
_SWAY = 0.8
"""In cells. Next to something that sways, a pixel is reached by it now and then."""


class Memory(NamedTuple):
    """What is kept beside the plate that is in use."""

    variance: Float[Array, "2 height width"]
    """Of luma and chroma."""
    wide: Cells
    """The variance of blurred luma."""
    pictures: Cells
    """How many are in the means. It is 0 where nothing has been seen."""
    marked: Cells
    """1 where the last one was marked."""


def first_plate(picture: Picture) -> Prior:
    """Of a scene of which this is the only picture."""
    noise = _FIRST_NOISE * jnp.array([1, 0.5, 0.3], jnp.float32)[:, None, None]
    return jnp.concatenate([picture, jnp.broadcast_to(noise, picture.shape)])


def recall(plate: Prior, pictures: float | Array) -> Memory:
    """For a plate that is taken into use, and is worth so many pictures."""
    is_known = plate[3] < 0.7 * UNKNOWN
    variances = jnp.where(is_known[None], plate[3:], first_plate(plate[:3])[3:]) ** 2
    wide, known = resize(jnp.stack([variances[2], is_known]), coarse((plate.shape[1], plate.shape[2])))
    return Memory(variances[:2], wide, jnp.float32(pictures) * (known > 0.99), 0 * wide)


class View(NamedTuple):
    """A picture in the plate's coordinates and under its exposure."""

    picture: Picture
    small: Small
    shown: Bool[Array, "height width"]
    """Where it covers the plate."""
    seen: Marks


class Lesson(NamedTuple):
    """How much a picture counted in each cell."""

    clear: Cells
    """From 0, on and around an object, to 1."""
    rate: Cells
    """Its share in the new plate."""


def learn(memory: Memory, plate: Prior, thumbnail: Small, view: View, replaced: Flags) -> tuple[Prior, Memory, Lesson]:
    """Take in a picture. Where the plate is `replaced` or unknown, it becomes that picture."""
    picture, small, shown, seen = view
    size, cells = (picture.shape[1], picture.shape[2]), (small.shape[1], small.shape[2])
    marked = jnp.minimum(3 * (seen.objects + seen.ghosts) + seen.specks, 1) * ~replaced
    covered, noise = resize(jnp.float32(shown), cells) > 0.6, resize(memory.variance, cells)
    replaced = (replaced | (memory.pictures == 0)) & covered
    clear, far = (1 - local_max(marked, 1)) ** 2 * covered * ~replaced, jnp.exp(-_SHUN * blur(marked, 2.0))
    calm = 1 / (1 + (jnp.add(*squared(small - thumbnail)) / (4 * jnp.add(*noise) + _ODD**2)) ** 2)
    weight = clear * (calm + (1 - calm) * _ODD_WEIGHT)
    pictures = jnp.where(replaced, jnp.clip(memory.pictures, 1, 4), jnp.minimum(memory.pictures + weight, _MEMORY))
    rate = weight / jnp.maximum(pictures, 1)

    light = local_light(small, thumbnail, jnp.maximum(weight, clear * far) * (far + 0.03))
    wide = blur(opponent((thumbnail + DARK) * (jnp.exp(light) - 1))[0] ** 2, 1.0)
    wide = memory.wide + rate * (wide - memory.wide)
    maps = rate[None], jnp.float32(replaced)[None], jnp.sqrt(wide)[None], jnp.exp(_LIGHT_RATE * light)
    share, renewal, wide_noise, gain, sway = jnp.split(resize(joined(*maps, blur(noise, _SWAY)), size), [1, 2, 3, 6])

    is_unknown = plate[3] > 0.7 * UNKNOWN
    is_new = ((renewal[0] > 0.4) | is_unknown) & shown
    colours = jnp.where(plate[:3] > CLIPPED, plate[:3], expose(plate[:3], gain))
    squares = jnp.minimum(squared(picture - colours), _OUTLIER * memory.variance + _LEAST_TOLERANCE**2)
    variance = memory.variance + share * (shown & ~is_new)[None] * (squares - memory.variance)
    colours += jnp.where(is_new, 1, share[0] * shown)[None] * (picture - colours)
    deviations = jnp.sqrt(jnp.maximum(box_mean(variance, 1), sway)), wide_noise
    plate = joined(jnp.maximum(colours, 0), *(jnp.where((is_unknown & ~shown)[None], UNKNOWN, x) for x in deviations))
    return plate, Memory(variance, wide, pictures, marked), Lesson(jnp.maximum(weight, replaced), rate + replaced)
